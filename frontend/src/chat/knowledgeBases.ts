/** The knowledge bases that the person may read, and those that each chat uses. */
import { useEffect } from "react";
import { create } from "zustand";
import { api, data } from "../api/client";
import { ofChat } from "../api/params";
import { useRevision } from "../api/revalidation";
import type { KnowledgeBase, KnowledgeBaseList } from "../api/types";
import { mergeSelection } from "../ui/edits";
import { threadById, type Thread } from "./threads";

const SELECTION = "/api/conversations/{conversation_id}/knowledge-bases";

export const useBases = create<Partial<KnowledgeBaseList>>(() => ({}));

/** By thread. The server learns of a new chat's with its first message. */
export const useSelectedIds = create<Record<string, string[]>>(() => ({}));

export async function loadBases(): Promise<KnowledgeBaseList> {
  const list = await data(api.GET("/api/knowledge-bases"));
  useBases.setState(list);
  return list;
}

export function selectedBaseIds(threadId: string): string[] {
  return useSelectedIds.getState()[threadId] ?? [];
}

/** Makes the change from `seen` to `wanted`, and leaves what was chosen elsewhere meanwhile. */
export async function selectBases(
  { id }: Thread,
  wanted: string[],
  seen = selectedBaseIds(id),
): Promise<void> {
  let ids = wanted;
  if (threadById(id)?.kind === "saved") {
    ids = mergeSelection((await data(api.GET(SELECTION, ofChat(id)))).ids, seen, wanted);
    await api.PUT(SELECTION, { ...ofChat(id), body: { ids } });
  }
  useSelectedIds.setState({ [id]: ids });
}

async function loadSelection(threadId: string): Promise<void> {
  const { ids } = await data(api.GET(SELECTION, ofChat(threadId)));
  if (ids.length) await loadBases();
  useSelectedIds.setState({ [threadId]: ids });
}

export function useSelectedBases({ id, kind }: Thread): KnowledgeBase[] {
  const ids = useSelectedIds((selected) => selected[id]);
  const { items = [] } = useBases();
  const revision = useRevision();
  useEffect(() => {
    if (kind !== "saved") return;
    // The chat itself says when the server cannot be reached.
    loadSelection(id).catch((error: unknown) => console.debug("No knowledge bases shown.", error));
  }, [id, kind, revision]);
  return items.filter((base) => ids?.includes(base.id));
}
