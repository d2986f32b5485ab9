/** Finds TeX in Markdown, and tells it from prices and shell variables. */
import type { TokenizerAndRendererExtension, Tokens } from "marked";
import { escapeHtml } from "./escape";

const BLOCK = /^ {0,3}(?:\$\$((?:(?!\$\$)[^])+?)\$\$|\\\[((?:(?!\\\])[^])+?)\\\])[ \t]*(?:\n|$)/;
const BLOCK_START = /\n {0,3}(?:\$\$|\\\[)/;
const DISPLAY = /^(?:\$\$([^]+?)\$\$|\\\[([^]+?)\\\])/;
const PARENTHESES = /^\\\(([^]+?)\\\)/;
const DOLLARS = /^\$((?:\\.|[^\\$\n`])+)\$/;

export interface Formula {
  raw: string;
  tex: string;
  display: boolean;
}

/** The formula that `source` begins with, if any. */
export function formulaAt(source: string): Formula | undefined {
  const display = DISPLAY.exec(source);
  if (display) return { raw: display[0], tex: display[1] ?? display[2] ?? "", display: true };
  const inline = PARENTHESES.exec(source) ?? betweenDollars(source);
  return inline ? { raw: inline[0], tex: inline[1] ?? "", display: false } : undefined;
}

function betweenDollars(source: string): RegExpExecArray | null {
  const match = DOLLARS.exec(source);
  if (!match) return null;
  const tex = match[1] ?? "";
  const next = source.charAt(match[0].length);
  // In "$5-$10" and "$HOME/$USER" the second sign opens something; in "$n$th" it closes.
  if (/\d/.test(next) || (/[A-Za-z{]/.test(next) && !/[\w})]$/.test(tex))) return null;
  if (/^\d[\d.,]*\W*\s\p{L}{2,}\s/u.test(tex) && !/[\\^_=]/.test(tex)) return null;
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
    tokenizer(source) {
      const formula = formulaAt(source);
      return formula && { type: "maths", ...formula };
    },
    renderer: placeholder,
  },
];
