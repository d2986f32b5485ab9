/** Where CommonMark's rules for emphasis show raw asterisks, or swallow meant ones. */
import type { Tokenizer, Tokens } from "marked";

const UNSPACED = /[\p{scx=Han}\p{scx=Hira}\p{scx=Kana}\p{scx=Hang}\p{scx=Thai}\uff00-\uffef]/u;
const BOLD = /^(\*\*)(?![\s*])((?:[^*\n`\\]|\*(?!\*)|`[^`\n]*`|\\.)+)(?<![\s*])\1(?!\*)/u;
const STRIKETHROUGH = /^~~(?![\s~])([^~\n]+)(?<!\s)~~(?!~)/u;
// A point after the mark makes it a wildcard, as in "*.py".
const SPAN = /^(\*{1,3})(?![\s*.])((?:[^*\n`\\]|`[^`\n]*`|\\.)+)(?<!\s)\1(?!\*)/u;
const OPERATOR = /^(?:\*(?=[A-Za-z\d(])|\*\*(?=[\d(]))/;
const DUNDER = /^__[a-z]+(?:_[a-z]+)*__(?!\w)/;

type Emphasis = Tokens.Em | Tokens.Strong;

/** `false` leaves the decision to CommonMark. */
export function emphasis(
  this: Pick<Tokenizer, "lexer">,
  source: string,
  _masked: string,
  previous = "",
): Emphasis | false {
  const literal = (/[A-Za-z\d)\]]/.test(previous) && OPERATOR.exec(source)) || DUNDER.exec(source);
  if (literal) return { type: "text", raw: literal[0], text: literal[0] } as unknown as Emphasis;

  // CommonMark wants a space beyond a mark that has punctuation inside it. Some scripts have none.
  const [raw, marks = "", text = ""] = BOLD.exec(source) ?? SPAN.exec(source) ?? [];
  if (!raw) return false;
  const edges = previous + text.charAt(0) + text.slice(-1) + source.charAt(raw.length);
  if (!UNSPACED.test(edges) && !(marks === "**" && text.endsWith(":"))) return false;
  const inner = marks.length === 3 ? `**${text}**` : text;
  const type = marks.length === 2 ? "strong" : "em";
  return { type, raw, text: inner, tokens: this.lexer.inlineTokens(inner) };
}

/** The same for text that is struck out. */
export function strikethrough(this: Pick<Tokenizer, "lexer">, source: string): Tokens.Del | false {
  const [raw, text = ""] = STRIKETHROUGH.exec(source) ?? [];
  if (!raw || !UNSPACED.test(text)) return false;
  return { type: "del", raw, text, tokens: this.lexer.inlineTokens(text) };
}
