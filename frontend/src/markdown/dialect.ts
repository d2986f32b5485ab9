/** The Markdown that replies are written in: GitHub's, with maths and without HTML or images. */
import { Marked, Renderer } from "marked";
import { escapeHtml } from "./escape";
import { mathsExtensions } from "./maths";

const SAFE_ADDRESS = /^(?:https?:\/\/|mailto:)/i;

function anchor(address: string, label: string): string {
  if (!SAFE_ADDRESS.test(address)) return label;
  return `<a href="${escapeHtml(address)}" target="_blank" rel="noopener noreferrer">${label}</a>`;
}

export const dialect = new Marked({
  gfm: true,
  breaks: true,
  extensions: mathsExtensions,
  tokenizer: {
    // HTML stays text, but for <br>: the only way to break a line inside a table's cell.
    html: () => undefined,
    tag(source) {
      const raw = /^<br ?\/?>/i.exec(source)?.[0];
      if (!raw) return undefined;
      return { type: "html", raw, text: "<br>", inLink: false, inRawBlock: false, block: false };
    },
    // One tilde means "about", as in "~5 to ~10 minutes".
    del: (source) => (source.startsWith("~~") ? false : undefined),
  },
  renderer: {
    link({ href, tokens }) {
      return anchor(href, this.parser.parseInline(tokens));
    },
    // Loading an image would tell its host what the reply says, so it becomes a link.
    image: ({ href, text }) => anchor(href, escapeHtml(text ? `Image: ${text}` : "Image")),
    checkbox: ({ checked }) =>
      `<span class="task${checked ? " done" : ""}" role="img" aria-label="${checked ? "Done" : "To do"}"></span>`,
    code({ text, lang }) {
      const language = escapeHtml(/^[\w+#.-]*/.exec(lang ?? "")?.[0].toLowerCase() ?? "");
      const run = /^(python3?|py)$/.test(language)
        ? `<button type="button" class="code-run" aria-label="Run code">Run</button>`
        : "";
      return (
        `<div class="code"><div class="code-bar"><span>${language || "text"}</span>${run}` +
        `<button type="button" class="code-copy" aria-label="Copy code">Copy</button></div>` +
        `<pre tabindex="0"><code data-language="${language}">${escapeHtml(text)}</code></pre></div>`
      );
    },
    table(token) {
      return `<div class="table" tabindex="0">${Renderer.prototype.table.call(this, token)}</div>`;
    },
  },
});
