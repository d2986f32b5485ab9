import { api } from "../api/client";
import { ofMessage } from "../api/params";
import type { Message } from "../api/types";
import { messageFormName } from "../ui/edits";
import { FormDialog } from "../ui/FormDialog";
import { toast } from "../ui/toasts";
import { ModeratorNote, WITH_QUESTION } from "./ModeratorNote";

export default function ReportDialog({ message }: { message: Message }) {
  async function report(value: (name: string) => string) {
    const request = { ...ofMessage(message.id), body: { note: value("note") } };
    await api.POST("/api/messages/{message_id}/report", request);
    toast("Reported. Thank you.");
  }
  return (
    <FormDialog
      title="Report this reply"
      action="Send report"
      persistAs={messageFormName(message, "report")}
      submit={report}
    >
      <ModeratorNote label="What is wrong with it?" hint={WITH_QUESTION} />
    </FormDialog>
  );
}
