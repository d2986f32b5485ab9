/** The knowledge bases that the person may read, and those that each chat uses. */
import { useEffect } from "react";
import { create } from "zustand";
import { api, data } from "../api/client";
import { useRevision } from "../api/revalidation";
import type { KnowledgeBase, KnowledgeBaseList } from "../api/types";
import { withTicks } from "../ui/edits";
import { threadById, type Thread } from "./threads";

const CHOICE = "/api/conversations/{conversation_id}/knowledge-bases";

export const useBases = create<Partial<KnowledgeBaseList>>(() => ({}));

/** By thread. The server learns of a new chat's with its first message. */
export const useChoices = create<Record<string, string[]>>(() => ({}));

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

/** Makes the change from `seen` to `wanted`, and leaves what was chosen elsewhere meanwhile. */
export async function choose(
  { id }: Thread,
  wanted: string[],
  seen = chosenIds(id),
): Promise<void> {
  let ids = wanted;
  if (threadById(id)?.kind === "saved") {
    ids = withTicks((await data(api.GET(CHOICE, ofThread(id)))).ids, seen, wanted);
    await api.PUT(CHOICE, { ...ofThread(id), body: { ids } });
  }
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
  const revision = useRevision();
  useEffect(() => {
    if (kind !== "saved") return;
    // The chat itself says when the server cannot be reached.
    loadChoice(id).catch((error: unknown) => console.debug("No knowledge bases shown.", error));
  }, [id, kind, revision]);
  return items.filter((base) => ids?.includes(base.id));
}
