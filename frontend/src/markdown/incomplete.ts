/**
 * Makes the unfinished end of a streaming reply presentable: syntax that is certain is closed,
 * and syntax that cannot be read yet is held back, so raw markup never flashes by.
 */
import { openFence } from "./fences";
import { endsPrice, formulaAt } from "./maths";

const ONLY_MARKERS = /^(?:[\s>*+_=#`~|:$\\-]|\d+[.)]\s)*(?:\d+[.)]?|\[[ xX]?\]?\s*)?$/;
const OPENING_FENCE = /^(?:[\s>*+-]|\d+[.)])*(?:```[^`]*|~~~.*)$/;
const TABLE_ROW = /^[\s>]*\|/;
const TABLE_RULE = /^[\s>|:]*-[\s|:-]*$/;
const LINE_PREFIX = /^(?:[\s>]|[*+-]\s|\d+[.)]\s|#+\s)*/;
const PRICE = /^\$\d[\d,.]*\w?[\s,.;:!?)/*]+\p{L}{2}/u;
/** An opening "$" or "[" with no partner after this many characters was only text. */
const MAX_LOOKAHEAD = 160;
const MAX_FORMULA_LENGTH = 1500;

export function repairIncomplete(source: string): string {
  const lineStart = source.lastIndexOf("\n") + 1;
  const whole = source.slice(0, lineStart);
  const line = source.slice(lineStart);
  if (openFence(whole)) return /^[\s>]*[`~]*$/.test(line) ? whole : source;

  const formula = openDisplayFormula(source);
  if (formula !== undefined) return repairIncomplete(source.slice(0, formula));
  const table = headlessTable(source);
  if (table !== undefined) return source.slice(0, table);
  if (/(?:\$\$|\\\])\s*$/.test(line) && openDisplayFormula(whole) !== undefined) return source;
  if (ONLY_MARKERS.test(line)) return whole;
  if (OPENING_FENCE.test(line)) return whole;

  const start = TABLE_ROW.test(line)
    ? line.lastIndexOf("|") + 1
    : (LINE_PREFIX.exec(line)?.[0].length ?? 0);
  const repaired = repairInline(line.slice(start));
  return repaired || TABLE_ROW.test(line) ? whole + line.slice(0, start) + repaired : whole;
}

/** Where a display formula that begins a line, and has not ended, starts. */
function openDisplayFormula(source: string): number | undefined {
  let open: { at: number; closer: string } | undefined;
  for (const { 0: mark, index } of source.matchAll(/```[^]*?```|`[^`\n]*`|\$\$|\\[[\]\\]/g)) {
    if (open) {
      if (mark === open.closer) open = undefined;
    } else if (mark === "$$" || mark === "\\[") {
      open = { at: index, closer: mark === "$$" ? "$$" : "\\]" };
    }
  }
  if (!open) return undefined;
  const before = source.slice(source.lastIndexOf("\n", open.at) + 1, open.at);
  const abandoned = source.length - open.at > MAX_FORMULA_LENGTH;
  return ONLY_MARKERS.test(before) && !abandoned ? open.at : undefined;
}

/** Where the final rows start, if the rule that would make them a table is not complete yet. */
function headlessTable(source: string): number | undefined {
  const lines = source.split("\n");
  const end = lines.at(-1)?.trim() === "" ? lines.length - 1 : lines.length;
  const first = lines.findLastIndex((line, index) => index < end && !TABLE_ROW.test(line)) + 1;
  const [header, rule] = lines.slice(first, end);
  if (header === undefined || lines.length - first > 2) return undefined;
  if (rule !== undefined && !ONLY_MARKERS.test(rule)) return undefined;
  if (TABLE_RULE.test(lines[first - 1] ?? "")) return undefined;
  return lines.slice(0, first).reduce((length, line) => length + line.length + 1, 0);
}

function repairInline(text: string): string {
  const open: string[] = [];
  const close = (shown: string): string => {
    const closers = [...open];
    let kept = shown.trimEnd();
    // An opener with nothing after it yet is dropped rather than closed.
    for (let last = closers.at(-1); last && kept.endsWith(last); last = closers.at(-1)) {
      kept = kept.slice(0, -last.length).trimEnd();
      closers.pop();
    }
    return kept + closers.reverse().join("");
  };

  const marks = /\\[([]?|`+|\*+|_+|~+|\$|!?\[|<\/?[a-z]* ?\/?$/gi;
  for (let match = marks.exec(text); match; match = marks.exec(text)) {
    const { 0: mark, index } = match;
    const rest = text.slice(index);
    const before = text.slice(0, index);
    const after = rest.slice(mark.length);

    if (mark === "$" || mark === "\\(" || mark === "\\[") {
      if (endsPrice(rest, before)) continue;
      const formula = formulaAt(rest, before);
      if (formula) marks.lastIndex = index + formula.raw.length;
      else if (mark !== "$" || mayBecomeFormula(rest)) return close(before);
    } else if (mark === "\\" || mark.startsWith("<")) {
      if (!after) return close(before);
      marks.lastIndex += 1;
    } else if (mark.startsWith("`")) {
      const end = after.indexOf(mark);
      const code = after.replace(/`+$/, "");
      if (end < 0) return close(code.trim() ? before + mark + code + mark : before);
      marks.lastIndex += end + mark.length;
    } else if (mark.endsWith("[")) {
      const label = /^([^\]]*)(?:\](?:\((?:[^()]|\([^()]*\)?)*)?)?$/.exec(after)?.[1];
      if (label !== undefined && label.length < MAX_LOOKAHEAD) {
        return repairInline(before + (mark === "[" ? label : ""));
      }
      marks.lastIndex += /^[^\]]*\]\([^)]*\)/.exec(after)?.[0].length ?? 0;
    } else if (!after) {
      return close(before);
    } else {
      trackEmphasis(open, mark, before.slice(-1), after.charAt(0));
    }
  }
  return close(text);
}

function mayBecomeFormula(rest: string): boolean {
  return (
    rest.length < MAX_LOOKAHEAD && !PRICE.test(rest) && !/^\$(?: \p{L}{2}|[^$]+\$.)/u.test(rest)
  );
}

/** Updates the stack of open emphasis marks for one run of `*`, `_` or `~`. */
function trackEmphasis(open: string[], run: string, previous: string, next: string): void {
  if (run === "~") return;
  let left = run;
  const mayClose = /\S/.test(previous) && !(run === "*" && open.at(-1) === "**");
  while (mayClose && left && open.at(-1)?.[0] === left[0]) {
    const opener = open.pop() ?? "";
    if (opener.length > left.length) open.push(opener.slice(left.length));
    left = left.slice(opener.length);
  }
  const insideWord = /[A-Za-z\d]/.test(previous) && (run === "*" || run.startsWith("_"));
  if (left && /\S/.test(next) && !insideWord) open.push(left);
}
