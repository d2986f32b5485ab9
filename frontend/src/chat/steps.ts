import type { Message, Step } from "../api/types";

const UNFINISHED: Step["status"][] = ["pending", "awaiting_approval", "running"];

export function isUnfinished({ status }: Step): boolean {
  return UNFINISHED.includes(status);
}

/** Of an MCP server: the only kind that can change something. */
export function isMcpCall({ name }: Step): boolean {
  return name.includes("__");
}

/** Grows as a reply's steps do, so that of two copies the newer can be told. */
export function progressOf({ tool_calls }: Message): number {
  const stage = (step: Step) =>
    1 + (isUnfinished(step) ? UNFINISHED.indexOf(step.status) : UNFINISHED.length);
  return tool_calls.reduce((sum, step) => sum + stage(step), 0);
}

export function isQuery({ name }: Step): boolean {
  return name === "table.query";
}

const UNCLEAR = "Unclear: ";

/** What could make the result of a query mislead, or why it has none. */
export function doubtsOf(steps: Step[]): string[] {
  return steps.filter(isQuery).flatMap(({ status, result }) => {
    if (status === "failed") return [result];
    const notes = result.split("\n\n")[0]?.split("\n") ?? [];
    return notes
      .filter((note) => note.startsWith(UNCLEAR))
      .map((note) => note.slice(UNCLEAR.length));
  });
}
