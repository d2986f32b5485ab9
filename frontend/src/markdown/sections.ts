/** Separates a model's reasoning, written between <think> tags, from its answer. */
import { openFence } from "./fences";

const OPEN = "<think>";
const CLOSE = "</think>";

export interface Section {
  kind: "answer" | "reasoning";
  text: string;
  /** More text may still be added to it. */
  growing: boolean;
}

export function splitSections(reply: string, streaming: boolean): Section[] {
  const sections: Section[] = [];
  let position = 0;
  for (const match of reply.matchAll(/^[ \t]*<think>/gm)) {
    const answer = reply.slice(position, match.index);
    if (match.index < position || openFence(answer)) continue;
    sections.push({ kind: "answer", text: answer, growing: false });
    const start = match.index + match[0].length;
    const end = reply.indexOf(CLOSE, start);
    if (end < 0) {
      const text = withoutPartial(CLOSE, reply.slice(start));
      return [...sections.filter(hasText), { kind: "reasoning", text, growing: streaming }];
    }
    sections.push({ kind: "reasoning", text: reply.slice(start, end), growing: false });
    position = end + CLOSE.length;
  }
  const rest = reply.slice(position);
  const text = streaming ? withoutPartial(OPEN, rest) : rest;
  sections.push({ kind: "answer", text, growing: streaming });
  return sections.filter(hasText);
}

/** What Copy takes and a screen reader announces. */
export function answerOf(reply: string): string {
  const answers = splitSections(reply, false).filter(({ kind }) => kind === "answer");
  return answers.map(({ text }) => text.trim()).join("\n\n");
}

function hasText({ text }: Section): boolean {
  return /\S/.test(text);
}

function withoutPartial(tag: string, text: string): string {
  const start = text.lastIndexOf("<");
  return start >= 0 && tag.startsWith(text.slice(start)) ? text.slice(0, start) : text;
}
