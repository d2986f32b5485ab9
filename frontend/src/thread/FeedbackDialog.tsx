import type { Feedback, Message } from "../api/types";
import { rate } from "../chat/saved";
import { messageFormName } from "../ui/edits";
import { Field } from "../ui/Field";
import { FormDialog } from "../ui/FormDialog";

export default function FeedbackDialog({
  message,
  rating,
}: {
  message: Message;
  rating: Feedback["rating"];
}) {
  return (
    <FormDialog
      title="Thanks for the rating"
      action="Add comment"
      cancel="Skip"
      persistAs={messageFormName(message, "feedback")}
      submit={(value) => rate(message, { rating, comment: value("comment") })}
    >
      <Field
        label={rating === "up" ? "What was good about it?" : "What went wrong?"}
        name="comment"
        rows={3}
        defaultValue={message.feedback?.comment}
        maxLength={5000}
        data-autofocus
      />
    </FormDialog>
  );
}
