import { api } from "../api/client";
import type { Message } from "../api/types";
import { changeMessage } from "../chat/threads";
import { messageFormName } from "../ui/edits";
import { FormDialog } from "../ui/FormDialog";
import { ModeratorNote, WITH_QUESTION } from "./ModeratorNote";

function seenInAppeal({ conversation_id, moderation }: Message): string {
  if (!conversation_id) return "Nothing of this chat is stored. A moderator will see your note.";
  if (moderation?.action === "withdrawn") return WITH_QUESTION;
  return "A moderator will see your note and what was stopped, but not the rest of the chat.";
}

export default function AppealDialog({ message, caseId }: { message: Message; caseId: string }) {
  async function appeal(value: (name: string) => string) {
    const request = { params: { path: { case_id: caseId } }, body: { note: value("note") } };
    await api.POST("/api/cases/{case_id}/appeal", request);
    changeMessage(message.id, ({ moderation }) => ({
      moderation: moderation && { ...moderation, appeal: moderation.appeal ?? "pending" },
    }));
  }
  return (
    <FormDialog
      title="Ask a moderator to look"
      action="Send appeal"
      persistAs={messageFormName(message, "appeal")}
      submit={appeal}
    >
      <ModeratorNote label="Why was this a mistake?" hint={seenInAppeal(message)} />
    </FormDialog>
  );
}
