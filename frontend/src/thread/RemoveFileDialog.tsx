import { api } from "../api/client";
import type { Message, StoredFile } from "../api/types";
import { loadThread } from "../chat/loading";
import { removeTemporaryFile } from "../chat/temporary";
import { changeThread } from "../chat/threads";
import { withoutFile } from "../files/stored";
import { Confirm } from "../ui/Confirm";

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

export default function RemoveFileDialog({
  message,
  file,
}: {
  message: Message;
  file: StoredFile;
}) {
  return (
    <Confirm title="Remove this file?" action="Remove file" run={() => remove(message, file)}>
      <strong>{file.name}</strong> and its citations will leave this chat, and the model will no
      longer see it. What the replies say about it stays.
    </Confirm>
  );
}
