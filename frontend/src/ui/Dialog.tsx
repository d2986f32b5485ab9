import { X } from "lucide-react";
import { useId, useLayoutEffect, useRef, type FunctionComponent, type ReactNode } from "react";
import { create } from "zustand";
import { useBackCloses } from "../routing/history";
import { IconButton } from "./IconButton";
import "./overlays.css";
import { toast } from "./toasts";

/** The dialogs on screen, the topmost last. */
export const useDialogs = create<{ stack: ReactNode[] }>(() => ({ stack: [] }));

export function openDialog(dialog: ReactNode): void {
  useDialogs.setState(({ stack }) => ({ stack: [...stack, dialog] }));
}

let isLoading = false;

/**
 * Opens a dialog whose code is not part of the first load: `showDialog(import("./X"), props)`.
 * The page takes clicks until that code arrives, and those open no second dialog.
 */
export function showDialog<Props extends object>(
  module: Promise<{ default: FunctionComponent<Props> }>,
  props: NoInfer<Props>,
): void {
  if (isLoading) return void module.catch(() => undefined);
  isLoading = true;
  module
    .finally(() => (isLoading = false))
    .then(
      ({ default: Content }) => openDialog(<Content {...props} />),
      () => toast("That could not be loaded. Check your connection, then reload the page."),
    );
}

export function closeDialog(): void {
  useDialogs.setState(({ stack }) => ({ stack: stack.slice(0, -1) }));
}

interface Props {
  title: string;
  className?: string;
  children: ReactNode;
}

/** The browser's own modal dialog. Focus starts on the child marked `data-autofocus`. */
export function Dialog({ title, className = "", children }: Props) {
  const ref = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  useBackCloses(closeDialog);
  useLayoutEffect(() => {
    const dialog = ref.current;
    dialog?.showModal();
    (dialog?.querySelector<HTMLElement>("[data-autofocus]") ?? dialog)?.focus();
    // Closing, unlike removal, hands focus back to where it was.
    return () => {
      dialog?.close();
      requestAnimationFrame(() => {
        // What opened it may be gone, as after deleting a chat.
        if (document.activeElement === document.body) document.querySelector("main")?.focus();
      });
    };
  }, []);
  return (
    <dialog
      ref={ref}
      className={`dialog ${className}`}
      aria-labelledby={titleId}
      tabIndex={-1}
      onCancel={(event) => {
        // A dismissed file picker sends the same event.
        if (event.target !== ref.current) return;
        event.preventDefault();
        closeDialog();
      }}
      // Not for the second half of the double click that opened it.
      onMouseDown={({ target, detail }) => target === ref.current && detail < 2 && closeDialog()}
    >
      <div className="dialog-head">
        <h2 id={titleId} className="clipped">
          {title}
        </h2>
        <IconButton icon={X} label="Close" onClick={closeDialog} />
      </div>
      <div className="dialog-body">{children}</div>
    </dialog>
  );
}
