import { Archive } from "lucide-react";
import { changeConversation, useConversations } from "../chat/conversations";
import { toastOnError } from "../ui/toasts";

export function ArchivedNotice({ id }: { id: string }) {
  const archived = useConversations(({ conversations }) => conversations[id]?.archived);
  if (!archived) return null;
  return (
    <div className="notice">
      <Archive />
      <p>This chat is archived.</p>
      <button
        className="button"
        onClick={() => toastOnError(changeConversation(id, { archived: false }))}
      >
        Unarchive
      </button>
    </div>
  );
}
