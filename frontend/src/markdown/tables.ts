/** GitHub drops the cells that a row has too many of. Here their pipes are text. */
import { Tokenizer, type Tokens } from "marked";
import { formulaAt } from "./maths";

/** Stands for a pipe that divides nothing. It is one character too, so positions carry over. */
const PIPE = "\ufdd0";
const TABLE = /^.*\n {0,3}([ |:-]*-[ |:-]*)(?=\n|$)(?:\n.+)*/;
const DIVIDER = /(?<!\\)\|/g;

export function table(this: Tokenizer, source: string): Tokens.Table | undefined {
  const [block, rule] = TABLE.exec(source) ?? [];
  if (!block || !rule || !/[|:]/.test(rule)) return undefined;
  const columns = dividers(rule).length + 1;
  const rows = block.split("\n").map((row, at) => fitted(row, columns, at > 0));
  const token = Tokenizer.prototype.table.call(this, rows.join("\n"));
  return token && { ...token, raw: source.slice(0, token.raw.length) };
}

export function restorePipes(html: string): string {
  return html.replaceAll(PIPE, "|");
}

/** The places of the pipes between a row's cells. */
function dividers(row: string): number[] {
  const [first, last] = [row.search(/\S/), row.trimEnd().length - 1];
  return Array.from(row.matchAll(DIVIDER), ({ index }) => index).filter(
    (at) => at !== first && at !== last,
  );
}

function fitted(row: string, columns: number, mayJoinCells: boolean): string {
  if (dividers(row).length < columns) return row;
  const guarded = withSpansGuarded(row);
  const fewer = dividers(guarded).length >= columns - 1 ? guarded : row;
  const extra = new Set(mayJoinCells ? dividers(fewer).slice(columns - 1) : []);
  return fewer.replace(DIVIDER, (pipe, at: number) => (extra.has(at) ? PIPE : pipe));
}

/** The row, with no divider left inside code or a formula. */
function withSpansGuarded(row: string): string {
  let done = "";
  for (const { index } of row.matchAll(/`+|\$|\\[([]/g)) {
    if (index < done.length) continue;
    const rest = row.slice(index);
    const span = /^(`+).+?\1/.exec(rest)?.[0] ?? formulaAt(rest, row.slice(0, index))?.raw ?? "";
    const isPrices = /^\$[\d.,]+ \| /.test(span);
    done += row.slice(done.length, index) + (isPrices ? "" : span.replace(DIVIDER, PIPE));
  }
  return done + row.slice(done.length);
}
