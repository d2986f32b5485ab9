import { Check, Folder, FolderMinus } from "lucide-react";
import type { Summary } from "../api/types";
import { changeConversation, useConversations } from "../chat/conversations";
import { closeDialog, Dialog } from "../ui/Dialog";
import { toastOnError } from "../ui/toasts";

export default function MoveDialog({ conversation }: { conversation: Summary }) {
  const projects = useConversations((library) => library.projects);
  const move = (project_id: string | null) =>
    toastOnError(changeConversation(conversation.id, { project_id }).then(closeDialog));
  return (
    <Dialog title="Move to project">
      {projects.map(({ id, name }) => (
        <button
          key={id}
          className="entry"
          aria-current={id === conversation.project_id}
          onClick={() => move(id)}
        >
          <Folder /> <span className="clipped">{name}</span>
          {id === conversation.project_id && <Check className="hint" />}
        </button>
      ))}
      {conversation.project_id && (
        <button className="entry" onClick={() => move(null)}>
          <FolderMinus /> Remove from its project
        </button>
      )}
      {projects.length === 0 && (
        <p className="empty">
          You have no projects yet. Make one with New project, in the sidebar.
        </p>
      )}
    </Dialog>
  );
}
