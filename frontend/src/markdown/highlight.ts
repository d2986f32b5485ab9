import hljs from "highlight.js/lib/common";
import dockerfile from "highlight.js/lib/languages/dockerfile";
import powershell from "highlight.js/lib/languages/powershell";

/** Longer listings stay plain: colouring one would hold up the page. */
const LONGEST = 20_000;

hljs.registerLanguage("dockerfile", dockerfile);
hljs.registerLanguage("powershell", powershell);

export function highlight(element: HTMLElement): void {
  const language = element.dataset.language ?? "";
  const code = element.textContent;
  if (code.length > LONGEST || !hljs.getLanguage(language)) return;
  element.innerHTML = hljs.highlight(code, { language, ignoreIllegals: true }).value;
}
