import type { ReactNode } from "react";
import { Dialog } from "./Dialog";
import { Form } from "./Form";

interface Props {
  title: string;
  action: string;
  run: () => Promise<unknown>;
  children: ReactNode;
}

/** Asks before something that cannot be undone. */
export function Confirm({ title, action, run, children }: Props) {
  return (
    <Dialog title={title}>
      <Form action={action} danger closes submit={run}>
        <p>{children}</p>
      </Form>
    </Dialog>
  );
}
