/** Finds TeX in Markdown, and tells it from prices and shell variables. */
import type { TokenizerAndRendererExtension, Tokens } from "marked";
import { escapeHtml } from "./escape";

const BLOCK = /^ {0,3}(?:\$\$((?:(?!\$\$)[^])+?)\$\$|\\\[((?:(?!\\\])[^])+?)\\\])[ \t]*(?:\n|$)/;
const BLOCK_START = /\n {0,3}(?:\$\$|\\\[)/;
const DISPLAY = /^(?:\$\$([^]+?)\$\$|\\\[([^]+?)\\\])/;
const PARENTHESES = /^\\\(([^]+?)\\\)/;
const DOLLARS = /^\$((?:\\.|[^\\$\n`])+)\$/;
/** What follows a sign that stands for itself, as in "$/kg" and "($)". */
const CANNOT_BEGIN = /^(?:[/,;，、）]|[^([\]\\]*\))./;

interface Formula {
  raw: string;
  tex: string;
  display: boolean;
}

/** The formula that `source` begins with, if any. `before` is the plain text that leads up to it. */
export function formulaAt(source: string, before = ""): Formula | undefined {
  if (endsPrice(source, before)) return undefined;
  const display = DISPLAY.exec(source);
  if (display) {
    const [raw, dollars, brackets] = display;
    if (dollars && isPriceTier(dollars, source.charAt(raw.length))) return undefined;
    return { raw, tex: dollars ?? brackets ?? "", display: true };
  }
  const inline = PARENTHESES.exec(source) ?? betweenDollars(source);
  return inline ? { raw: inline[0], tex: inline[1] ?? "", display: false } : undefined;
}

/** As in "20$", "US$" and "$$$", but not in "CO$_2$" or "5$\times$3". */
export function endsPrice(source: string, before: string): boolean {
  const amount = source.startsWith("$$") ? /[\d$]/ : /[A-Za-z\d$]/;
  return amount.test(before.slice(-1)) && /^\$(?![\\^_]|\$\s*\\)/.test(source);
}

/** As between the signs of "cheap ($$) or dear ($$$)". */
function isPriceTier(tex: string, next: string): boolean {
  if (next === "$" || tex.startsWith("$") || CANNOT_BEGIN.test(tex)) return true;
  if (/[\\^_={+]/.test(tex)) return false;
  const isProse = /\s/.test(tex) && /\p{L}{2}|[/:,;–-]\s*$/u.test(tex);
  return isProse || !/[\p{L}\d]/u.test(tex);
}

function betweenDollars(source: string): RegExpExecArray | null {
  const match = DOLLARS.exec(source);
  if (!match) return null;
  const tex = match[1] ?? "";
  const next = source.charAt(match[0].length);
  // In "$5-$10" and "$HOME/$USER" the second sign opens something; in "$n$th" it closes.
  if (/^\\[a-z]+$/i.test(tex)) return match;
  if (/\d/.test(next) || (/[A-Za-z{]/.test(next) && !/[\w})]$/.test(tex))) return null;
  if (/^\d[\d.,]*\W*\s\p{L}{2,}\s/u.test(tex) && !/[\\^_=]/.test(tex)) return null;
  if (CANNOT_BEGIN.test(tex)) return null;
  const tight = !/^\s|\s$/.test(tex);
  const padded = /^ .*[\\^_=].* $/.test(tex);
  return tight || padded ? match : null;
}

function placeholder(token: Tokens.Generic): string {
  const { tex, display } = token as Tokens.Generic & Formula;
  return `<span class="maths${display ? " display" : ""}">${escapeHtml(tex.trim())}</span>`;
}

export const mathsExtensions: TokenizerAndRendererExtension[] = [
  {
    // A block of its own, because lines of TeX such as "=" or "+ x" are Markdown too.
    name: "mathsBlock",
    level: "block",
    start: (source) => BLOCK_START.exec(source)?.index,
    tokenizer(source) {
      const match = BLOCK.exec(source);
      if (!match) return undefined;
      return { type: "mathsBlock", raw: match[0], tex: match[1] ?? match[2], display: true };
    },
    renderer: placeholder,
  },
  {
    name: "maths",
    level: "inline",
    start: (source) => /\$|\\[([]/.exec(source)?.index,
    tokenizer(source, tokens) {
      const previous = tokens.at(-1);
      const formula = formulaAt(source, previous?.type === "text" ? previous.raw : "");
      return formula && { type: "maths", ...formula };
    },
    renderer: placeholder,
  },
];
