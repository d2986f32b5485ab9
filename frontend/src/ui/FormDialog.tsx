import type { ComponentProps } from "react";
import { Dialog } from "./Dialog";
import { Form } from "./Form";

type Props = Omit<ComponentProps<typeof Form>, "closes"> & { title: string; className?: string };

/** A dialog that is one form, and closes when that is submitted or cancelled. */
export function FormDialog({ title, className, ...form }: Props) {
  return (
    <Dialog title={title} className={className}>
      <Form {...form} closes />
    </Dialog>
  );
}
