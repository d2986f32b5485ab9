/** Text typed and not yet sent. It survives a reload, except in a temporary chat. */
import { create } from "zustand";
import { ownKey } from "../account/session";
import type { StoredFile } from "../api/types";
import { moveTray, returnToTray } from "../files/tray";
import { store, stored } from "../shell/storage";
import type { Thread } from "./threads";

export interface Draft {
  text: string;
  /** Why the server sent it back. */
  refusal?: string;
  /** It was too long for a message, and would do as a file. */
  tooLong?: boolean;
}

const useDrafts = create<Record<string, Draft>>(() => ({}));

export function draftKey({ id, kind, projectId }: Thread): string {
  return kind === "new" ? `new:${projectId}` : `${kind}:${id}`;
}

function storedText(key: string): string {
  return stored(ownKey(`draft:${key}`)) ?? "";
}

export function useDraft(key: string): Draft {
  return useDrafts((drafts) => drafts[key]) ?? { text: storedText(key) };
}

export function setDraft(key: string, draft: Draft): void {
  useDrafts.setState({ [key]: draft });
  if (!key.startsWith("temporary:")) store(ownKey(`draft:${key}`), draft.text);
}

export function textOf(key: string): string {
  return useDrafts.getState()[key]?.text ?? storedText(key);
}

export function moveDraft(from: string, to: string): void {
  moveTray(from, to);
  const text = textOf(from);
  if (!text) return;
  setDraft(to, { text });
  setDraft(from, { text: "" });
}

/** Puts a message back in the composer, ahead of whatever was typed since. */
export function returnToDraft(
  key: string,
  { content: text, files = [] }: { content: string; files?: StoredFile[] },
  why: Omit<Draft, "text"> = {},
): void {
  const typed = textOf(key);
  setDraft(key, { text: typed ? `${text}\n\n${typed}` : text, ...why });
  returnToTray(key, files);
}
