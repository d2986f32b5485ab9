import { api } from "../api/client";
import type { Message } from "../api/types";
import { changeMessage } from "../chat/threads";
import { Dialog } from "../ui/Dialog";
import { aboutMessage } from "../ui/edits";
import { Field } from "../ui/Field";
import { Form } from "../ui/Form";
import { toast } from "../ui/toasts";

const WITH_QUESTION = "A moderator will see your note, this reply and the message that it answers.";

function seenInAppeal({ conversation_id, moderation }: Message): string {
  if (!conversation_id) return "Nothing of this chat is stored. A moderator will see your note.";
  if (moderation?.action === "withdrawn") return WITH_QUESTION;
  return "A moderator will see your note and what was stopped, but not the rest of the chat.";
}

export function AppealDialog({ message, caseId }: { message: Message; caseId: string }) {
  async function appeal(value: (name: string) => string) {
    const request = { params: { path: { case_id: caseId } }, body: { note: value("note") } };
    await api.POST("/api/cases/{case_id}/appeal", request);
    changeMessage(message.id, ({ moderation }) => ({
      moderation: moderation && { ...moderation, appeal: moderation.appeal ?? "pending" },
    }));
  }
  return (
    <Dialog title="Ask a moderator to look">
      <Form action="Send appeal" keep={aboutMessage(message, "appeal")} closes submit={appeal}>
        <Note label="Why was this a mistake?" hint={seenInAppeal(message)} />
      </Form>
    </Dialog>
  );
}

export function ReportDialog({ message }: { message: Message }) {
  async function report(value: (name: string) => string) {
    const request = { params: { path: { message_id: message.id } }, body: { note: value("note") } };
    await api.POST("/api/messages/{message_id}/report", request);
    toast("Reported. Thank you.");
  }
  return (
    <Dialog title="Report this reply">
      <Form action="Send report" keep={aboutMessage(message, "report")} closes submit={report}>
        <Note label="What is wrong with it?" hint={WITH_QUESTION} />
      </Form>
    </Dialog>
  );
}

function Note(words: { label: string; hint: string }) {
  return <Field {...words} name="note" rows={3} maxLength={5000} data-autofocus />;
}
