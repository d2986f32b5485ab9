/** Colours code away from the page: a language's first use alone can take 50 ms. */
import hljs from "highlight.js/lib/common";
import dockerfile from "highlight.js/lib/languages/dockerfile";
import powershell from "highlight.js/lib/languages/powershell";
import { escapeHtml } from "./escape";

export interface CodeBlock {
  language: string;
  code: string;
}

export interface Highlighted extends CodeBlock {
  html: string;
}

hljs.registerLanguage("dockerfile", dockerfile);
hljs.registerLanguage("powershell", powershell);

addEventListener("message", ({ data: { language, code } }: MessageEvent<CodeBlock>) => {
  const html = hljs.getLanguage(language)
    ? hljs.highlight(code, { language, ignoreIllegals: true }).value
    : escapeHtml(code);
  postMessage({ language, code, html } satisfies Highlighted);
});
