import { Field } from "../ui/Field";

/** Asked again before a step that a borrowed browser must not take. */
export function PasswordField({ focused = true }: { focused?: boolean }) {
  return (
    <Field
      label="Your password"
      name="password"
      type="password"
      autoComplete="current-password"
      required
      data-autofocus={focused || undefined}
    />
  );
}
