/** Text typed and not yet sent. It survives a reload, except in a temporary chat. */
import { create } from "zustand";
import type { StoredFile } from "../api/types";
import { moveAttachments, reattach } from "../files/attachments";
import { clearUnsaved, readUnsaved, useUnsaved, writeUnsaved } from "../storage/unsaved";
import type { Thread } from "./threads";

interface Draft {
  text: string;
  /** Why the server sent it back. */
  refusal?: string;
  /** It was too long for a message, and would do as a file. */
  tooLong?: boolean;
}

/** `refused` is the start of the text, as far as it is messages that were sent back. */
const useRefusals = create<Record<string, Omit<Draft, "text"> & { refused?: string }>>(() => ({}));

/** A tab's temporary chats share one draft, so leaving one by mistake loses nothing unsent. */
export function draftKey({ id, kind, projectId }: Thread): string {
  return { new: newDraftKey(projectId), saved: `saved:${id}`, temporary: "temporary:" }[kind];
}

export function newDraftKey(projectId: string | null = null): string {
  return `new:${projectId}`;
}

export function useDraft(key: string): Draft {
  return { ...useRefusals((notes) => notes[key]), text: useUnsaved(`draft:${key}`) };
}

export function setDraft(key: string, { text, ...note }: Draft): void {
  useRefusals.setState({ [key]: note });
  writeUnsaved(`draft:${key}`, text);
}

/** Its text has been sent, or has moved. */
export function clearDraft(key: string): void {
  useRefusals.setState({ [key]: {} });
  clearUnsaved(`draft:${key}`);
}

export function draftText(key: string): string {
  return readUnsaved(`draft:${key}`);
}

export function joinParagraphs(...texts: string[]): string {
  return texts.filter(Boolean).join("\n\n");
}

export function moveDraft(from: string, to: string): void {
  moveAttachments(from, to);
  const text = draftText(from);
  if (!text) return;
  setDraft(to, { ...useRefusals.getState()[to], text: joinParagraphs(draftText(to), text) });
  clearDraft(from);
}

/** Puts a message back in the composer: ahead of what was typed since, behind earlier refusals. */
export function returnToDraft(
  key: string,
  { content, files = [] }: { content: string; files?: StoredFile[] },
  why?: Omit<Draft, "text">,
): void {
  const earlier = (why && useRefusals.getState()[key]?.refused) ?? "";
  const text = draftText(key);
  const ahead = text.startsWith(earlier) ? earlier : "";
  const refused = joinParagraphs(ahead, content);
  writeUnsaved(
    `draft:${key}`,
    ahead ? refused + text.slice(ahead.length) : joinParagraphs(content, text),
  );
  useRefusals.setState({ [key]: why ? { ...why, refused } : {} });
  reattach(key, files);
}
