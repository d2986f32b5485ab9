/** The Markdown that replies are written in: GitHub's, with maths and without HTML or images. */
import { Marked, Renderer, Tokenizer, type Tokens } from "marked";
import { emphasis, strikethrough } from "./emphasis";
import { escapeHtml } from "./escape";
import { mathsExtensions } from "./maths";
import { restorePipes, table } from "./tables";

const SAFE_ADDRESS = /^(?:https?:\/\/|mailto:)/i;
const BARE_ADDRESS = /^(?:https?:\/\/|www\.)[^\s，。、；：！？（）「」“”]*/i;

/** Anything else is shown as it was written: "handlers[0](event)" is no link. */
function anchor({ href: address, raw }: Tokens.Link | Tokens.Image, label: string): string {
  if (!SAFE_ADDRESS.test(address)) return escapeHtml(raw);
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
    del(source) {
      return source.startsWith("~~") ? strikethrough.call(this, source) : undefined;
    },
    emStrong: emphasis,
    table,
    // A definition is not shown, so a note such as "[1]: Smith" must not pass for one.
    def(source) {
      const href = this.rules.block.def.exec(source)?.[2];
      return href && SAFE_ADDRESS.test(href.replace(/^</, "")) ? false : undefined;
    },
    // Where no space follows an address, punctuation ends it.
    url(source) {
      return Tokenizer.prototype.url.call(this, BARE_ADDRESS.exec(source)?.[0] ?? source);
    },
  },
  renderer: {
    link(token) {
      return anchor(token, this.parser.parseInline(token.tokens));
    },
    // Loading an image would tell its host what the reply says, so it becomes a link.
    image: (token) => anchor(token, escapeHtml(token.text ? `Image: ${token.text}` : "Image")),
    // "Answers to 2, 5 and 9" keep their numbers. One number for all means "count these".
    list(token) {
      const numbers = token.items.map(({ raw }: Tokens.ListItem) => parseInt(raw));
      if (!token.ordered || numbers.every((n, at) => [0, at].includes(n - Number(token.start)))) {
        return false;
      }
      const items = token.items.map((item, at) =>
        this.listitem(item).replace("<li>", `<li value="${numbers[at]}">`),
      );
      return `<ol>\n${items.join("")}</ol>\n`;
    },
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
      const html = restorePipes(String(Renderer.prototype.table.call(this, token)));
      return `<div class="table" tabindex="0">${html}</div>`;
    },
  },
});
