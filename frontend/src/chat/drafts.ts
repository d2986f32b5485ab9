/** Text typed and not yet sent. It survives a reload, except in a temporary chat. */
import { create } from "zustand";
import type { StoredFile } from "../api/types";
import { moveTray, returnToTray } from "../files/attachments";
import { keep, kept, release, useKept } from "../storage/unsaved";
import type { Thread } from "./threads";

export interface Draft {
  text: string;
  /** Why the server sent it back. */
  refusal?: string;
  /** It was too long for a message, and would do as a file. */
  tooLong?: boolean;
}

/** `refused` is the start of the text, as far as it is messages that were sent back. */
const useNotes = create<Record<string, Omit<Draft, "text"> & { refused?: string }>>(() => ({}));

/** A tab's temporary chats share one draft, so leaving one by mistake loses nothing unsent. */
export function draftKey({ id, kind, projectId }: Thread): string {
  return { new: newDraftKey(projectId), saved: `saved:${id}`, temporary: "temporary:" }[kind];
}

export function newDraftKey(projectId: string | null = null): string {
  return `new:${projectId}`;
}

export function useDraft(key: string): Draft {
  return { ...useNotes((notes) => notes[key]), text: useKept(`draft:${key}`) };
}

export function setDraft(key: string, { text, ...note }: Draft): void {
  useNotes.setState({ [key]: note });
  keep(`draft:${key}`, text);
}

/** Its text has been sent, or has moved. */
export function clearDraft(key: string): void {
  useNotes.setState({ [key]: {} });
  release(`draft:${key}`);
}

export function textOf(key: string): string {
  return kept(`draft:${key}`);
}

export function paragraphs(...texts: string[]): string {
  return texts.filter(Boolean).join("\n\n");
}

export function moveDraft(from: string, to: string): void {
  moveTray(from, to);
  const text = textOf(from);
  if (!text) return;
  setDraft(to, { ...useNotes.getState()[to], text: paragraphs(textOf(to), text) });
  clearDraft(from);
}

/** Puts a message back in the composer: ahead of what was typed since, behind earlier refusals. */
export function returnToDraft(
  key: string,
  { content, files = [] }: { content: string; files?: StoredFile[] },
  why?: Omit<Draft, "text">,
): void {
  const earlier = (why && useNotes.getState()[key]?.refused) ?? "";
  const text = textOf(key);
  const ahead = text.startsWith(earlier) ? earlier : "";
  const refused = paragraphs(ahead, content);
  keep(`draft:${key}`, ahead ? refused + text.slice(ahead.length) : paragraphs(content, text));
  useNotes.setState({ [key]: why ? { ...why, refused } : {} });
  returnToTray(key, files);
}
