import { useId, type ComponentProps } from "react";

type Props = { label: string; hint?: string } & (
  ({ rows: number } & ComponentProps<"textarea">) | ({ rows?: undefined } & ComponentProps<"input">)
);

/** A labelled input, or a text area when given `rows`. */
export function Field({ label, hint, ...control }: Props) {
  const id = useId();
  const shared = { id, className: "input", "aria-describedby": hint && `${id}-hint` };
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      {control.rows === undefined ? (
        <input {...shared} {...control} />
      ) : (
        <textarea {...shared} {...control} />
      )}
      {hint && (
        <p id={`${id}-hint`} className="hint">
          {hint}
        </p>
      )}
    </div>
  );
}
