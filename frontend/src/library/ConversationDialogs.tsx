import { Check, Folder, FolderMinus } from "lucide-react";
import { useState } from "react";
import { LONGEST } from "../api/limits";
import type { Summary } from "../api/types";
import { deleteConversation } from "../chat/deletion";
import { changeSeen } from "../chat/saved";
import { Confirm } from "../ui/Confirm";
import { closeDialog, Dialog } from "../ui/Dialog";
import { patchOf, type Edits } from "../ui/edits";
import { Field } from "../ui/Field";
import { Form } from "../ui/Form";
import { attempt } from "../ui/toasts";
import { changeConversation, titleOf, useLibrary } from "./conversations";

interface Props {
  conversation: Summary;
}

export function RenameConversation({ conversation }: Props) {
  const { id } = conversation;
  // A newer title is often only the model's. The server refuses if it is the person's own.
  const [title, setTitle] = useState(conversation.title);
  const rename = (edits: Edits) =>
    changeSeen(id, patchOf(edits)).finally(() =>
      setTitle(useLibrary.getState().conversations[id]?.title ?? title),
    );
  return (
    <Dialog title="Rename chat">
      <Form action="Rename" closes keep={`${id}:title`} submit={(_, edits) => rename(edits)}>
        <Field
          label="Title"
          name="title"
          maxLength={LONGEST.name}
          defaultValue={title}
          autoComplete="off"
          required
          data-autofocus
          onFocus={(event) => event.target.select()}
        />
      </Form>
    </Dialog>
  );
}

export function DeleteConversation({ conversation }: Props) {
  const run = () => deleteConversation(conversation.id);
  return (
    <Confirm title="Delete this chat?" action="Delete" run={run}>
      <strong>{titleOf(conversation)}</strong> and any links to it will be gone for good.
    </Confirm>
  );
}

export function MoveConversation({ conversation }: Props) {
  const projects = useLibrary((library) => library.projects);
  const move = (project_id: string | null) =>
    attempt(changeConversation(conversation.id, { project_id }).then(closeDialog));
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
