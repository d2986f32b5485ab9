/** Has a worker colour the page's code blocks, one at a time and newest first. */
import { escapeHtml } from "./escape";
import type { CodeBlock, Highlighted } from "./highlight.worker";

/** Longer blocks stay plain: laying out their colours would hold up the page. */
const MAX_LENGTH = 20_000;
const CACHE_SIZE = 64;

const worker = new Worker(new URL("./highlight.worker.ts", import.meta.url), { type: "module" });
const highlightedAs = new WeakMap<Element, string>();
let recent: Highlighted[] = [];
let busy = false;

/** A block that grows keeps the colours it had, so that it does not flicker meanwhile. */
export function highlight(element: HTMLElement): void {
  paint(element);
  if (busy) return;
  busy = true;
  setTimeout(highlightNext); // by then the element is in the page
}

function paint(element: HTMLElement): void {
  const { language, code } = codeBlockOf(element);
  const known = recent.find((each) => each.language === language && code.startsWith(each.code));
  if (known) element.innerHTML = known.html + escapeHtml(code.slice(known.code.length));
}

function codeBlockOf(element: HTMLElement): CodeBlock {
  return { language: element.dataset.language ?? "", code: element.textContent };
}

function highlightNext(): void {
  const blocks = document.querySelectorAll<HTMLElement>("code[data-language][data-ready]");
  const element = Array.from(blocks).findLast(
    (each) => each.textContent.length <= MAX_LENGTH && highlightedAs.get(each) !== each.textContent,
  );
  busy = element !== undefined;
  if (!element) return;
  worker.onmessage = ({ data }: MessageEvent<Highlighted>) => {
    const others = recent.filter(({ code }) => !data.code.startsWith(code));
    recent = [data, ...others].slice(0, CACHE_SIZE);
    highlightedAs.set(element, data.code);
    paint(element);
    highlightNext();
  };
  worker.postMessage(codeBlockOf(element));
}
