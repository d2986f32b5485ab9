import { useState } from "react";
import type { Summary } from "../api/types";
import { useConversations } from "../chat/conversations";
import { changeOrReload } from "../chat/saved";
import { patchOf, type Edits } from "../ui/edits";
import { NameField } from "../ui/Field";
import { FormDialog } from "../ui/FormDialog";

export default function RenameDialog({ conversation }: { conversation: Summary }) {
  const { id } = conversation;
  // A newer title is often only the model's. The server refuses if it is the person's own.
  const [title, setTitle] = useState(conversation.title);
  const rename = (edits: Edits) =>
    changeOrReload(id, patchOf(edits)).finally(() =>
      setTitle(useConversations.getState().conversations[id]?.title ?? title),
    );
  return (
    <FormDialog
      title="Rename chat"
      action="Rename"
      persistAs={`${id}:title`}
      submit={(_, edits) => rename(edits)}
    >
      <NameField
        label="Title"
        name="title"
        defaultValue={title}
        data-autofocus
        onFocus={(event) => event.target.select()}
      />
    </FormDialog>
  );
}
