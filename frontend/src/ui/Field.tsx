import { useContext, useId, useState, type ChangeEvent, type ComponentProps } from "react";
import { MAX_LENGTH } from "../api/limits";
import { Conflict } from "./Conflict";
import { edit, FormName, useEdits, valueOf } from "./edits";

type Control = HTMLInputElement & HTMLTextAreaElement;

type Props = { label: string; hint?: string } & (
  ({ rows: number } & ComponentProps<"textarea">) | ({ rows?: undefined } & ComponentProps<"input">)
);

/**
 * A labelled input, or a text area when given `rows`. In a form that keeps its text, `defaultValue`
 * is the saved value. Text past `maxLength` stays, with a note: the browser would cut a paste.
 */
export function Field({ label, hint, maxLength, ...control }: Props) {
  const id = useId();
  const form = useContext(FormName);
  const edits = useEdits(form);
  const { name = "" } = control;
  const saved = String(control.defaultValue ?? "");
  const [typed, setTyped] = useState(saved);
  const isPersisted = form && name && !("type" in control && control.type === "password");
  const text = isPersisted ? valueOf(edits, name, saved) : typed;
  const excess = excessOf(text, maxLength);

  const shared = {
    id,
    className: "input",
    "aria-describedby": hint && `${id}-hint`,
    "aria-invalid": excess ? true : undefined,
    ref: (element: Control | null) => element?.setCustomValidity(excess),
    onChange(event: ChangeEvent<Control>) {
      if (isPersisted) edit(form, name, event.target.value, saved);
      else setTyped(event.target.value);
      control.onChange?.(event);
    },
    ...(isPersisted && { value: text, defaultValue: undefined }),
  };
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      {control.rows === undefined ? (
        <input {...control} {...shared} />
      ) : (
        <textarea {...control} {...shared} />
      )}
      {excess && (
        <p className="hint excess" role="alert">
          {excess}
        </p>
      )}
      {isPersisted && <Conflict field={name} saved={saved} />}
      {hint && (
        <p id={`${id}-hint`} className="hint">
          {hint}
        </p>
      )}
    </div>
  );
}

type InputProps = { label: string; hint?: string } & ComponentProps<"input">;

/** The name or title of something. */
export function NameField(props: InputProps) {
  return <Field name="name" maxLength={MAX_LENGTH.name} autoComplete="off" required {...props} />;
}

export function UsernameField(props: InputProps) {
  return (
    <Field name="username" autoComplete="username" autoCapitalize="none" required {...props} />
  );
}

/** For signing in, and again before a step that a borrowed browser must not take. */
export function PasswordField(props: InputProps) {
  return (
    <Field name="password" type="password" autoComplete="current-password" required {...props} />
  );
}

/** Counts code points, as the server does. */
function excessOf(text: string, limit = Infinity): string {
  const length = text.length > limit ? [...text].length : 0;
  if (length <= limit) return "";
  return `This is too long: ${length.toLocaleString()} characters, and at most ${limit.toLocaleString()} fit.`;
}
