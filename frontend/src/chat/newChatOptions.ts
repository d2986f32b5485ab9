/** A new chat's model, tool, sampling and knowledge bases, which are kept with its draft. */
import { useEffect } from "react";
import type { ReplySettings } from "../api/types";
import { clearUnsaved, readUnsaved, writeUnsaved } from "../storage/unsaved";
import { draftKey } from "./drafts";
import { loadBases, useSelectedIds } from "./knowledgeBases";
import { changeThread, DEFAULT_SETTINGS, threadById, type Thread } from "./threads";

interface NewChatOptions {
  settings: ReplySettings;
  baseIds: string[];
}

export function saveNewChatOptions(key: string, { settings, baseIds }: NewChatOptions): void {
  const any = baseIds.length > 0 || Object.values(settings).some((value) => value !== null);
  writeUnsaved(`choices:${key}`, any ? JSON.stringify({ settings, baseIds }) : "");
}

export function clearNewChatOptions(key: string): void {
  clearUnsaved(`choices:${key}`);
}

export function useSavedNewChatOptions(thread: Thread): void {
  const { id, kind, settings } = thread;
  const key = draftKey(thread);
  const baseIds = useSelectedIds((selected) => selected[id]);
  useEffect(() => {
    if (kind === "new") saveNewChatOptions(key, { settings, baseIds: baseIds ?? [] });
  }, [key, kind, settings, baseIds]);
}

export function restoreNewChatOptions(id: string): void {
  const thread = threadById(id);
  const stored = thread?.kind === "new" && readUnsaved(`choices:${draftKey(thread)}`);
  if (!stored) return;
  const { settings, baseIds } = JSON.parse(stored) as NewChatOptions;
  changeThread(id, () => ({ settings: { ...DEFAULT_SETTINGS, ...settings } }));
  if (baseIds.length === 0) return;
  useSelectedIds.setState({ [id]: baseIds });
  loadBases().catch((error: unknown) => console.debug("No knowledge bases shown.", error));
}
