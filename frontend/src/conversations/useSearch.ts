/** The chats that match what is being typed, a page at a time. */
import { useEffect, useState } from "react";
import { api, data } from "../api/client";
import type { SearchHit } from "../api/types";
import { newestFirst, useConversations } from "../chat/conversations";
import { errorMessage } from "../ui/toasts";

const PAUSE_MS = 150;

interface Results {
  query?: string;
  hits?: SearchHit[];
  next?: number | null;
  error?: string;
}

/** With nothing to look for, the most recent chats. */
async function search(query: string, start = 0): Promise<Results> {
  if (query) {
    const page = await data(api.GET("/api/search", { params: { query: { q: query, start } } }));
    return { query, hits: page.items, next: page.next };
  }
  const snippet = { before: "", match: "", after: "" };
  const hits = newestFirst(useConversations.getState().conversations)
    .filter(({ archived }) => !archived)
    .slice(0, 8)
    .map((conversation) => ({ conversation, message_id: null, snippet }));
  return { query, hits };
}

function joined(results: Results, page: Results): Results {
  if (results.query !== page.query) return results;
  const all = [...(results.hits ?? []), ...(page.hits ?? [])];
  return { ...page, hits: [...new Map(all.map((hit) => [hit.conversation.id, hit])).values()] };
}

/** The last results stay until the next arrive, and `isCurrent` tells which they are. */
export function useSearch(query: string, atOnce: boolean) {
  const [results, setResults] = useState<Results>({});
  useEffect(() => {
    let wanted = true;
    const run = async () => {
      const found = await search(query).catch((error: unknown) => ({
        query,
        error: errorMessage(error),
      }));
      if (wanted) setResults(found);
    };
    const timer = setTimeout(() => void run(), atOnce || !query ? 0 : PAUSE_MS);
    return () => {
      wanted = false;
      clearTimeout(timer);
    };
  }, [query, atOnce]);

  const isCurrent = results.query === query;
  const start = isCurrent && results.next;
  const loadMore = start
    ? async () => {
        const page = await search(query, start);
        setResults((previous) => joined(previous, page));
      }
    : undefined;
  return { ...results, isCurrent, loadMore };
}
