import { useState, type ReactNode } from "react";
import { closeDialog } from "./Dialog";
import { ErrorNotice } from "./ErrorNotice";
import { describe } from "./toasts";

interface Props {
  /** The words on the submit button. */
  action: string;
  cancel?: string;
  danger?: boolean;
  /** Another button, for the same row. */
  extra?: ReactNode;
  /** Adds Cancel, and closes the dialog on success. */
  closes?: boolean;
  /** `value` reads a field by its name. If this fails, the form shows why and keeps its text. */
  submit: (value: (name: string) => string) => Promise<unknown>;
  children: ReactNode;
}

export function Form({
  action,
  cancel = "Cancel",
  danger,
  extra,
  closes,
  submit,
  children,
}: Props) {
  const [busy, setBusy] = useState(false);
  const [error, setError] = useState("");

  async function run(fields: FormData) {
    setBusy(true);
    setError("");
    try {
      await submit((name) => (fields.get(name) as string | null) ?? "");
      if (closes) closeDialog();
    } catch (failure) {
      setError(describe(failure));
    }
    setBusy(false);
  }

  return (
    <form
      className="form"
      onSubmit={(event) => {
        event.preventDefault();
        if (!busy) void run(new FormData(event.currentTarget));
      }}
    >
      {children}
      {error && <ErrorNotice>{error}</ErrorNotice>}
      <div className="buttons">
        {extra}
        {closes && (
          <button type="button" className="button" onClick={closeDialog}>
            {cancel}
          </button>
        )}
        <button className={danger ? "button primary danger" : "button primary"} aria-busy={busy}>
          {action}
        </button>
      </div>
    </form>
  );
}
