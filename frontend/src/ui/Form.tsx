import { useEffect, useRef, useState, type ReactNode } from "react";
import { hasCode } from "../api/client";
import { revalidate } from "../api/revalidation";
import { closeDialog } from "./Dialog";
import { discardEdits, editsOf, FormName, markSaved, useEdits, type Edits } from "./edits";
import { ErrorNotice } from "./ErrorNotice";
import { errorMessage } from "./toasts";

interface Props {
  /** The words on the submit button. */
  action: string;
  cancel?: string;
  danger?: boolean;
  /** Another button, for the same row. */
  extra?: ReactNode;
  /** Adds Cancel, and closes the dialog on success. */
  closes?: boolean;
  /** A name under which what is typed is kept, until it is submitted or cancelled. */
  persistAs?: string;
  /** `value` reads a field by its name. If this fails, the form shows why and keeps its text. */
  submit: (value: (name: string) => string, edits: Edits) => Promise<unknown>;
  children: ReactNode;
}

export function Form({
  action,
  cancel = "Cancel",
  danger,
  extra,
  closes,
  persistAs = "",
  submit,
  children,
}: Props) {
  const [busy, setBusy] = useState(false);
  const [error, setError] = useState("");
  const running = useRef(false);
  const unsaved = Object.keys(useEdits(persistAs)).length > 0;

  const form = useRef<HTMLFormElement>(null);
  // An error can push the buttons, and itself, out of a dialog's view.
  useEffect(() => {
    if (error) form.current?.lastElementChild?.scrollIntoView({ block: "nearest" });
  }, [error]);

  async function run(fields: FormData) {
    const edits = editsOf(persistAs);
    running.current = true;
    setBusy(true);
    setError("");
    try {
      await submit((name) => (fields.get(name) as string | null) ?? "", edits);
      if (persistAs) markSaved(persistAs, edits);
      if (closes) closeDialog();
    } catch (failure) {
      if (hasCode(failure, "stale")) revalidate();
      setError(errorMessage(failure));
    }
    running.current = false;
    setBusy(false);
  }

  function discard() {
    if (persistAs) discardEdits(persistAs);
    if (closes) closeDialog();
  }

  return (
    <form
      ref={form}
      className="form"
      onSubmit={(event) => {
        event.preventDefault();
        if (!running.current) void run(new FormData(event.currentTarget));
      }}
      // Any button may have dealt with it.
      onClick={({ target }) => target instanceof HTMLButtonElement && setError("")}
    >
      <FormName value={persistAs}>{children}</FormName>
      {error && <ErrorNotice>{error}</ErrorNotice>}
      <div className="buttons">
        {extra}
        {(closes || unsaved) && (
          <button type="button" className="button" onClick={discard}>
            {closes ? cancel : "Discard changes"}
          </button>
        )}
        <button className={danger ? "button primary danger" : "button primary"} aria-busy={busy}>
          {action}
        </button>
      </div>
    </form>
  );
}
