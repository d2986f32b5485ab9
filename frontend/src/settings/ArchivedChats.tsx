import { ArchiveRestore, Trash2 } from "lucide-react";
import {
  changeConversation,
  fetchAll,
  newestFirst,
  putConversations,
  titleOf,
  useConversations,
} from "../chat/conversations";
import { Link } from "../routing/router";
import { closeDialog, showDialog } from "../ui/Dialog";
import { formatDate } from "../ui/format";
import { IconButton } from "../ui/IconButton";
import { toastOnError } from "../ui/toasts";
import { useLoaded } from "../ui/useLoaded";

async function loadArchived(): Promise<true> {
  putConversations(...(await fetchAll({ archived: true })));
  return true;
}

export function ArchivedChats() {
  const { data: loaded, error } = useLoaded(loadArchived);
  const conversations = useConversations((library) => library.conversations);
  const archived = newestFirst(conversations).filter((conversation) => conversation.archived);
  if (archived.length === 0)
    return <p className="empty">{loaded ? "You have no archived chats." : error}</p>;
  return (
    <ul className="plain-list rows">
      {archived.map((conversation) => (
        <li key={conversation.id}>
          <div className="clipped">
            <Link to={`c/${conversation.id}`} onClick={closeDialog}>
              {titleOf(conversation)}
            </Link>
            <p className="hint">{formatDate(conversation.updated_at)}</p>
          </div>
          <IconButton
            icon={ArchiveRestore}
            label="Unarchive"
            onClick={() => toastOnError(changeConversation(conversation.id, { archived: false }))}
          />
          <IconButton
            icon={Trash2}
            label="Delete"
            onClick={() => showDialog(import("../conversations/DeleteDialog"), { conversation })}
          />
        </li>
      ))}
    </ul>
  );
}
