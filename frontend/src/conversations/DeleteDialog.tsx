import type { Summary } from "../api/types";
import { titleOf } from "../chat/conversations";
import { deleteConversation } from "../chat/deletion";
import { Confirm } from "../ui/Confirm";

export default function DeleteDialog({ conversation }: { conversation: Summary }) {
  const run = () => deleteConversation(conversation.id);
  return (
    <Confirm title="Delete this chat?" action="Delete" run={run}>
      <strong>{titleOf(conversation)}</strong> and any links to it will be gone for good.
    </Confirm>
  );
}
