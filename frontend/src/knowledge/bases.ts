/** The knowledge bases that the person may read, and those that each chat uses. */
import { useEffect } from "react";
import { create } from "zustand";
import { api, data } from "../api/client";
import type { KnowledgeBase, KnowledgeBaseList } from "../api/types";
import { threadById, type Thread } from "../chat/threads";

const CHOICE = "/api/conversations/{conversation_id}/knowledge-bases";

export const useBases = create<Partial<KnowledgeBaseList>>(() => ({}));

/** By thread. The server learns of a new chat's with its first message. */
const useChoices = create<Record<string, string[]>>(() => ({}));

export const ofBase = (id: string) => ({ params: { path: { base_id: id } } });
const ofThread = (id: string) => ({ params: { path: { conversation_id: id } } });

export async function loadBases(): Promise<KnowledgeBaseList> {
  const list = await data(api.GET("/api/knowledge-bases"));
  useBases.setState(list);
  return list;
}

export function chosenIds(threadId: string): string[] {
  return useChoices.getState()[threadId] ?? [];
}

export async function choose({ id }: Thread, ids: string[]): Promise<void> {
  if (threadById(id)?.kind === "saved") await api.PUT(CHOICE, { ...ofThread(id), body: { ids } });
  useChoices.setState({ [id]: ids });
}

async function loadChoice(threadId: string): Promise<void> {
  const { ids } = await data(api.GET(CHOICE, ofThread(threadId)));
  if (ids.length) await loadBases();
  useChoices.setState({ [threadId]: ids });
}

export function useChosenBases({ id, kind }: Thread): KnowledgeBase[] {
  const ids = useChoices((choices) => choices[id]);
  const { items = [] } = useBases();
  useEffect(() => {
    if (kind !== "saved") return;
    // The chat itself says when the server cannot be reached.
    loadChoice(id).catch((error: unknown) => console.debug("No knowledge bases shown.", error));
  }, [id, kind]);
  return items.filter((base) => ids?.includes(base.id));
}
