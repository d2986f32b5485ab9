import { Field } from "../ui/Field";

export const WITH_QUESTION =
  "A moderator will see your note, this reply and the message that it answers.";

export function ModeratorNote(words: { label: string; hint: string }) {
  return <Field {...words} name="note" rows={3} maxLength={5000} data-autofocus />;
}
