import { ChevronRight, Layers } from "lucide-react";
import { useEffect, useState } from "react";
import { create } from "zustand";
import { api, data } from "../api/client";
import { ofChat } from "../api/params";
import type { Compaction } from "../api/types";
import { isActive, type Thread } from "../chat/threads";

/** Compaction is a job that runs after a reply, so look again a little later. */
const REFRESH_AFTER_MS = [0, 3000, 15_000];

const useKnown = create<{ threadId: string; items: Compaction[] }>(() => ({
  threadId: "",
  items: [],
}));

async function refresh(threadId: string): Promise<void> {
  const path = "/api/conversations/{conversation_id}/compactions";
  try {
    const { items } = await data(api.GET(path, ofChat(threadId)));
    useKnown.setState({ threadId, items });
  } catch (error) {
    console.debug("The compaction markers may be out of date.", error);
  }
}

export function useCompactions({ id, kind, messages }: Thread): Compaction[] {
  const { threadId, items } = useKnown();
  const lastFinished = messages.findLast(
    (message) => message.role === "assistant" && !isActive(message),
  )?.id;
  useEffect(() => {
    if (kind !== "saved" || !lastFinished) return;
    const timers = REFRESH_AFTER_MS.map((delay) => setTimeout(() => void refresh(id), delay));
    return () => timers.forEach(clearTimeout);
  }, [id, kind, lastFinished]);
  return threadId === id ? items : [];
}

export function CompactionMarker({ compaction: { summary, kept } }: { compaction: Compaction }) {
  const [open, setOpen] = useState(false);
  function toggle() {
    if (!summary) void refresh(useKnown.getState().threadId);
    setOpen(!open);
  }
  return (
    <div className="compaction">
      <div className="compaction-rule">
        <button className="fold" aria-expanded={open} onClick={toggle}>
          <Layers /> Earlier messages were compacted <ChevronRight />
        </button>
      </div>
      {open && (
        <div className="compaction-body">
          <p className="hint">
            The model now reads this in place of the messages above, and looks them up when a
            question needs them.
          </p>
          <h2>Summary</h2>
          <p>{summary || "The summary is still being written."}</p>
          {kept.length > 0 && (
            <>
              <h2>Kept word for word</h2>
              <ul>
                {kept.map((statement, index) => (
                  <li key={index}>{statement}</li>
                ))}
              </ul>
            </>
          )}
        </div>
      )}
    </div>
  );
}
