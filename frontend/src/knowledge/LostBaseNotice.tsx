import { Library } from "lucide-react";
import { useCallback } from "react";
import { api, data } from "../api/client";
import { ofChat } from "../api/params";
import { loadBases, selectBases, selectedBaseIds } from "../chat/knowledgeBases";
import type { Thread } from "../chat/threads";
import { toastOnError } from "../ui/toasts";
import { useLoaded } from "../ui/useLoaded";
import "./knowledge.css";

/** Those of an unsaved chat's choice that can still be read. Its chips follow the same list. */
async function stillReadable(threadId: string): Promise<string[]> {
  const { items } = await loadBases();
  return selectedBaseIds(threadId).filter((id) => items.some((base) => base.id === id));
}

async function hasLost(id: string, isSaved: boolean): Promise<boolean> {
  const count = selectedBaseIds(id).length;
  const fewer = count > 0 && (await stillReadable(id)).length < count;
  if (!isSaved) return fewer;
  const path = "/api/conversations/{conversation_id}/knowledge-bases";
  return (await data(api.GET(path, ofChat(id)))).lost;
}

/** Above the composer, until the person dismisses it or access returns. */
export function LostBaseNotice({ thread }: { thread: Thread }) {
  const told = thread.messages.findLast(({ trace }) => trace)?.trace?.lost_base;
  // It asks again whenever a reply finds otherwise than the one before.
  return <Notice key={`${thread.id} ${Boolean(told)}`} thread={thread} />;
}

function Notice({ thread }: { thread: Thread }) {
  const { id } = thread;
  const isSaved = thread.kind === "saved";
  const { data: lost, reload } = useLoaded(useCallback(() => hasLost(id, isSaved), [id, isSaved]));

  async function forget() {
    const path = "/api/conversations/{conversation_id}/knowledge-bases/lost";
    await (isSaved ? api.DELETE(path, ofChat(id)) : selectBases(thread, await stillReadable(id)));
    reload();
  }

  return (
    lost && (
      <p className="aside-note lost-base" role="status">
        <Library />
        <span>A knowledge base for this chat was deleted, or is no longer shared with you.</span>
        <button type="button" className="link" onClick={() => toastOnError(forget())}>
          Stop using it
        </button>
      </p>
    )
  );
}
