import type { Feedback, Message } from "../api/types";
import { rate } from "../chat/saved";
import { Dialog } from "../ui/Dialog";
import { messageFormName } from "../ui/edits";
import { Field } from "../ui/Field";
import { Form } from "../ui/Form";

export default function FeedbackDialog({
  message,
  rating,
}: {
  message: Message;
  rating: Feedback["rating"];
}) {
  return (
    <Dialog title="Thanks for the rating">
      <Form
        action="Add comment"
        cancel="Skip"
        persistAs={messageFormName(message, "feedback")}
        closes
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
      </Form>
    </Dialog>
  );
}
