/** Turns a growing reply into HTML, parsing each finished block only once. */
import type { Token } from "marked";
import { dialect } from "./dialect";
import { repairIncomplete } from "./incomplete";

export interface Progress {
  /** Everything handed out before is void. */
  restart: boolean;
  /** Blocks that finished since the last call. */
  finished: string;
  /** The rest, which replaces the previous `open`. */
  open: string;
}

/** A definition such as "[1]: https://…" changes links in blocks that have finished. */
const DEFINITION = /^ {0,3}\[[^\]\n]+\]:\s*\S/m;

export class BlockStream {
  private settled = "";

  advance(reply: string, growing: boolean): Progress {
    const text = reply.replace(/\r\n?/g, "\n");
    const restart = !text.startsWith(this.settled) || (!growing && DEFINITION.test(text));
    if (restart) this.settled = "";
    const rest = text.slice(this.settled.length);
    if (!growing) return { restart, finished: "", open: toHtml(rest) };

    const length = finishedLength(rest);
    this.settled = text.slice(0, this.settled.length + length);
    const open = toHtml(repairIncomplete(rest.slice(length)));
    return { restart, finished: toHtml(rest.slice(0, length)), open };
  }
}

function toHtml(markdown: string): string {
  return dialect.parse(markdown, { async: false });
}

/**
 * How much of `source` no later text can change. A block has finished once a blank line and the
 * whole first line of another follow it: until then, a "2" may turn out to go on with its list.
 */
function finishedLength(source: string): number {
  const lines = source.slice(0, source.lastIndexOf("\n") + 1);
  if (!lines.includes("\n\n")) return 0;
  const blocks: Token[] = new dialect.Lexer(dialect.defaults).blockTokens(lines, []);
  let finished = 0;
  let position = 0;
  for (const block of blocks) {
    if (!lines.startsWith(block.raw, position)) break;
    if (block.type !== "space" && lines.endsWith("\n\n", position)) finished = position;
    // A formula with blank lines in it reads as paragraphs until it closes.
    if (block.type === "paragraph" && /^ {0,3}(?:\$\$|\\\[)\s*$/m.test(block.raw)) break;
    position += block.raw.length;
  }
  return finished;
}
