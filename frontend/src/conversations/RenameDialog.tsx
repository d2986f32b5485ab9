import { useState } from "react";
import { MAX_LENGTH } from "../api/limits";
import type { Summary } from "../api/types";
import { useConversations } from "../chat/conversations";
import { changeOrReload } from "../chat/saved";
import { Dialog } from "../ui/Dialog";
import { patchOf, type Edits } from "../ui/edits";
import { Field } from "../ui/Field";
import { Form } from "../ui/Form";

export default function RenameDialog({ conversation }: { conversation: Summary }) {
  const { id } = conversation;
  // A newer title is often only the model's. The server refuses if it is the person's own.
  const [title, setTitle] = useState(conversation.title);
  const rename = (edits: Edits) =>
    changeOrReload(id, patchOf(edits)).finally(() =>
      setTitle(useConversations.getState().conversations[id]?.title ?? title),
    );
  return (
    <Dialog title="Rename chat">
      <Form action="Rename" closes persistAs={`${id}:title`} submit={(_, edits) => rename(edits)}>
        <Field
          label="Title"
          name="title"
          maxLength={MAX_LENGTH.name}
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
