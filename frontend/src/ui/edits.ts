/** A form's unsaved changes. A field without one shows the saved value, whatever that becomes. */
import { createContext } from "react";
import type { Message } from "../api/types";
import { clearUnsaved, readUnsaved, useUnsaved, writeUnsaved } from "../storage/unsaved";

export type Scalar = string | number | boolean | null;
export type Value = Scalar | string[] | number[];

/** By field. `base` is what was saved when the person began to change it. */
export type Edits = Record<string, { value: Value; base: Value }>;

/** The name under which the surrounding form keeps its edits, if it does. */
export const FormName = createContext("");

/** Names a form about a message, so that its text goes with the chat. */
export function messageFormName({ conversation_id, id }: Message, purpose: string): string {
  return `${conversation_id ?? "temporary"}:${id}:${purpose}`;
}

const parse = (text: string) => JSON.parse(text || "{}") as Edits;
const same = (a: Value, b: Value) => JSON.stringify(a) === JSON.stringify(b);

export function useEdits(form: string): Edits {
  return parse(useUnsaved(`form:${form}`));
}

export function editsOf(form: string): Edits {
  return parse(readUnsaved(`form:${form}`));
}

function setEdits(form: string, edits: [string, Edits[string]][]): void {
  writeUnsaved(`form:${form}`, edits.length ? JSON.stringify(Object.fromEntries(edits)) : "");
}

export function valueOf<T extends Value>(edits: Edits, field: string, saved: T): T {
  const edit = edits[field];
  return edit ? (edit.value as T) : saved;
}

/** Changing a field back to its saved value ends the edit. */
export function edit(form: string, field: string, value: Value, saved: Value): void {
  const { [field]: earlier, ...rest } = editsOf(form);
  if (!same(value, saved)) rest[field] = { value, base: earlier ? earlier.base : saved };
  setEdits(form, Object.entries(rest));
}

export function discardEdits(form: string): void {
  clearUnsaved(`form:${form}`);
}

/** `sent` has been saved. What was typed while it travelled is still an edit. */
export function markSaved(form: string, sent: Edits): void {
  const later = Object.entries(editsOf(form)).flatMap<[string, Edits[string]]>(([field, now]) => {
    const base = valueOf(sent, field, now.base);
    return same(now.value, base) ? [] : [[field, { ...now, base }]];
  });
  if (later.length) setEdits(form, later);
  else discardEdits(form);
}

/** The body of a PATCH: only what was changed, and what each change expects to replace. */
export function patchOf(edits: Edits): { expected: Record<string, Scalar> } {
  const scalars = Object.entries(edits).filter(([, { value }]) => !Array.isArray(value));
  const column = (side: "value" | "base") =>
    Object.fromEntries(scalars.map(([field, edit]) => [field, edit[side] as Scalar]));
  return { ...column("value"), expected: column("base") };
}

/** `current`, with what the person selected and deselected on the way from `base` to `value`. */
export function mergeSelection<T>(current: T[], base: T[], value: T[]): T[] {
  const left = current.filter((item) => value.includes(item) || !base.includes(item));
  return [...new Set([...left, ...value.filter((item) => !base.includes(item))])];
}
