import { FileMinus, X } from "lucide-react";
import { api } from "../api/client";
import type { Message, StoredFile } from "../api/types";
import { removeTemporaryFile } from "../chat/temporary";
import { changeThread } from "../chat/threads";
import { loadThread } from "../chat/loading";
import { Picture } from "../images/Picture";
import { Confirm } from "../ui/Confirm";
import { openDialog } from "../ui/Dialog";
import { IconButton } from "../ui/IconButton";
import { FileCard, isPicture } from "./FileCard";
import { uploaded } from "./sending";
import { counted, useFollowed, withoutFile } from "./stored";

async function remove({ id, conversation_id }: Message, file: StoredFile): Promise<void> {
  if (!conversation_id) return removeTemporaryFile(file);
  const params = { path: { message_id: id, file_id: file.id } };
  await api.DELETE("/api/messages/{message_id}/files/{file_id}", { params });
  // Loading brings only the newest messages.
  changeThread(conversation_id, ({ messages }) => ({
    messages: messages.map((message) => withoutFile(message, file.id)),
  }));
  await loadThread(conversation_id);
}

/** The files that came with a message. They can be removed once it has been sent. */
export function MessageFiles({ files, message }: { files: StoredFile[]; message?: Message }) {
  const removed = message?.removed_files ?? 0;
  if (files.length + removed === 0) return null;
  return (
    <ul className="plain-list message-files" aria-label="Files">
      {files.map((file) => (
        <SentFile key={file.id} given={file} message={message} />
      ))}
      {removed > 0 && (
        <li className="aside-note">
          <FileMinus /> {counted(removed, "file")} removed
        </li>
      )}
    </ul>
  );
}

function SentFile({ given, message }: { given: StoredFile; message?: Message }) {
  const file = useFollowed(given);
  const button = message && (
    <IconButton
      icon={X}
      label={`Remove ${file.name}`}
      onClick={() =>
        openDialog(
          <Confirm title="Remove this file?" action="Remove file" run={() => remove(message, file)}>
            <strong>{file.name}</strong> and its citations will leave this chat, and the model will
            no longer see it. What the replies say about it stays.
          </Confirm>,
        )
      }
    />
  );
  if (file.status === "failed" || !isPicture(file))
    return <FileCard upload={uploaded(file)}>{button}</FileCard>;
  return (
    <li className="sent-picture">
      <Picture file={file} />
      {button}
    </li>
  );
}
