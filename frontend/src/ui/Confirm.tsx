import { Trash2 } from "lucide-react";
import type { ReactNode } from "react";
import { openDialog } from "./Dialog";
import { FormDialog } from "./FormDialog";

interface Props {
  title: string;
  action: string;
  run: () => Promise<unknown>;
  children: ReactNode;
}

/** Asks before something that cannot be undone. */
export function Confirm({ title, action, run, children }: Props) {
  return (
    <FormDialog title={title} action={action} danger submit={run}>
      <p>{children}</p>
    </FormDialog>
  );
}

/** For a form's `extra`. `confirm` is the dialog that it opens. */
export function DeleteButton({ confirm }: { confirm: ReactNode }) {
  return (
    <button type="button" className="button quiet aside" onClick={() => openDialog(confirm)}>
      <Trash2 /> Delete
    </button>
  );
}
