/** Has a worker colour the page's listings, one at a time and newest first. */
import { escapeHtml } from "./escape";
import type { Coloured, Listing } from "./highlight.worker";

/** Longer listings stay plain: laying out their colours would hold up the page. */
const LONGEST = 20_000;
const REMEMBERED = 64;

const worker = new Worker(new URL("./highlight.worker.ts", import.meta.url), { type: "module" });
const colouredAs = new WeakMap<Element, string>();
let recent: Coloured[] = [];
let busy = false;

/** A listing that grows keeps the colours it had, so that it does not flicker meanwhile. */
export function highlight(element: HTMLElement): void {
  paint(element);
  if (busy) return;
  busy = true;
  setTimeout(colourNext); // by then the element is in the page
}

function paint(element: HTMLElement): void {
  const { language, code } = listingOf(element);
  const known = recent.find((each) => each.language === language && code.startsWith(each.code));
  if (known) element.innerHTML = known.html + escapeHtml(code.slice(known.code.length));
}

function listingOf(element: HTMLElement): Listing {
  return { language: element.dataset.language ?? "", code: element.textContent };
}

function colourNext(): void {
  const listings = document.querySelectorAll<HTMLElement>("code[data-language][data-ready]");
  const element = Array.from(listings).findLast(
    (each) => each.textContent.length <= LONGEST && colouredAs.get(each) !== each.textContent,
  );
  busy = element !== undefined;
  if (!element) return;
  worker.onmessage = ({ data }: MessageEvent<Coloured>) => {
    const others = recent.filter(({ code }) => !data.code.startsWith(code));
    recent = [data, ...others].slice(0, REMEMBERED);
    colouredAs.set(element, data.code);
    paint(element);
    colourNext();
  };
  worker.postMessage(listingOf(element));
}
