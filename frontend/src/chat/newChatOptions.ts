/** A new chat's model, tool, sampling and knowledge bases, which are kept with its draft. */
import { useEffect } from "react";
import type { ReplySettings } from "../api/types";
import { keep, kept, release } from "../storage/unsaved";
import { draftKey } from "./drafts";
import { loadBases, useChoices } from "./knowledgeBases";
import { changeThread, DEFAULT_SETTINGS, threadById, type Thread } from "./threads";

interface Choices {
  settings: ReplySettings;
  baseIds: string[];
}

export function keepChoices(key: string, { settings, baseIds }: Choices): void {
  const any = baseIds.length > 0 || Object.values(settings).some((value) => value !== null);
  keep(`choices:${key}`, any ? JSON.stringify({ settings, baseIds }) : "");
}

export function releaseChoices(key: string): void {
  release(`choices:${key}`);
}

export function useKeptChoices(thread: Thread): void {
  const { id, kind, settings } = thread;
  const key = draftKey(thread);
  const baseIds = useChoices((choices) => choices[id]);
  useEffect(() => {
    if (kind === "new") keepChoices(key, { settings, baseIds: baseIds ?? [] });
  }, [key, kind, settings, baseIds]);
}

export function restoreChoices(id: string): void {
  const thread = threadById(id);
  const stored = thread?.kind === "new" && kept(`choices:${draftKey(thread)}`);
  if (!stored) return;
  const { settings, baseIds } = JSON.parse(stored) as Choices;
  changeThread(id, () => ({ settings: { ...DEFAULT_SETTINGS, ...settings } }));
  if (baseIds.length === 0) return;
  useChoices.setState({ [id]: baseIds });
  loadBases().catch((error: unknown) => console.debug("No knowledge bases shown.", error));
}
