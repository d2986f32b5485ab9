/** Colours code and typesets maths, fetching each library when it is first needed. */

type Apply = (element: HTMLElement) => void;

interface Decorator {
  selector: string;
  load: () => Promise<Apply>;
  loading?: Promise<void>;
  apply?: Apply;
}

const decorators: Decorator[] = [
  {
    selector: 'code[data-language]:not([data-language=""], [data-ready])',
    load: async () => (await import("./highlight")).highlight,
  },
  {
    selector: ".maths:not([data-ready])",
    load: async () => (await import("./typeset")).typeset,
  },
];

export function decorate(root: ParentNode): void {
  for (const decorator of decorators) {
    for (const element of root.querySelectorAll<HTMLElement>(decorator.selector)) {
      if (decorator.apply) finish(element, decorator.apply);
      else decorator.loading ??= load(decorator);
    }
  }
}

function finish(element: HTMLElement, apply: Apply): void {
  apply(element);
  element.dataset.ready = "";
}

async function load(decorator: Decorator): Promise<void> {
  try {
    decorator.apply = await decorator.load();
  } catch (error) {
    console.warn("Showing code and maths as plain text, since a script did not load.", error);
    decorator.apply = () => undefined;
  }
  // Newest first, and in slices, so that a page full of formulas stays responsive.
  const waiting = Array.from(document.querySelectorAll<HTMLElement>(decorator.selector));
  let sliceStart = -Infinity;
  for (const element of waiting.reverse()) {
    if (performance.now() - sliceStart > 8) {
      await new Promise((resume) => setTimeout(resume));
      sliceStart = performance.now();
    }
    if (element.matches(decorator.selector)) finish(element, decorator.apply);
  }
}
