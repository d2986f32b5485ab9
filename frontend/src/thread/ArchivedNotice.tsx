import { Archive } from "lucide-react";
import { changeConversation, useLibrary } from "../chat/conversations";
import { attempt } from "../ui/toasts";

export function ArchivedNotice({ id }: { id: string }) {
  const archived = useLibrary(({ conversations }) => conversations[id]?.archived);
  if (!archived) return null;
  return (
    <div className="notice">
      <Archive />
      <p>This chat is archived.</p>
      <button
        className="button"
        onClick={() => attempt(changeConversation(id, { archived: false }))}
      >
        Unarchive
      </button>
    </div>
  );
}
