/** Rewrites one of the person's messages. Only Send or Cancel ends an edit: Esc puts it aside. */
import { useRef } from "react";
import { create } from "zustand";
import { newId } from "../api/ids";
import type { Message } from "../api/types";
import { withOpenThread } from "../chat/backends";
import { AutosizeTextarea } from "../ui/AutosizeTextarea";
import { singleFlight } from "../ui/clicks";
import { discardEdits, edit, markSaved, messageFormName, useEdits, valueOf } from "../ui/edits";
import { refocusComposer } from "../ui/focus";

/** The message whose editor was opened last, and those whose editors were put aside. */
const useEditors = create<{ opened: string; dismissed: string[] }>(() => ({
  opened: "",
  dismissed: [],
}));

export function startEditing(id: string): void {
  useEditors.setState({ opened: id });
}

export function useEditor(message: Message): { editing: boolean; unsent: boolean } {
  const unsent = "text" in useEdits(messageFormName(message, "edit"));
  const editing = useEditors(
    ({ opened, dismissed }) => opened === message.id || (unsent && !dismissed.includes(message.id)),
  );
  return { editing, unsent };
}

export function MessageEditor({ message }: { message: Message }) {
  const form = messageFormName(message, "edit");
  const edits = useEdits(form);
  const text = valueOf(edits, "text", message.content);
  const focused = useEditors(({ opened }) => opened === message.id);
  /** The same text, sent again after an answer was lost, makes one branch. */
  const attempt = useRef({ text: "", id: "" });
  const blank = !text.trim();

  function close() {
    useEditors.setState(({ dismissed }) => ({ opened: "", dismissed: [...dismissed, message.id] }));
    refocusComposer();
  }

  function send() {
    if (attempt.current.text !== text) attempt.current = { text, id: newId() };
    withOpenThread((backend, thread) =>
      singleFlight(form, async () => {
        await backend.edit(thread, message, text, attempt.current.id);
        markSaved(form, edits);
        close();
      }),
    );
  }

  return (
    <form
      className="editor"
      onSubmit={(event) => {
        event.preventDefault();
        if (!blank) send();
      }}
    >
      <AutosizeTextarea
        aria-label="Edit message"
        value={text}
        focused={focused}
        onChange={(event) => {
          edit(form, "text", event.target.value, message.content);
          // Or it would close as soon as the text is back as it was.
          if (event.target.value === message.content) startEditing(message.id);
        }}
        onKeyDown={(event) => {
          if (event.key !== "Escape") return;
          event.preventDefault();
          close();
        }}
      />
      <div className="buttons">
        <button
          type="button"
          className="button"
          onClick={() => {
            discardEdits(form);
            close();
          }}
        >
          Cancel
        </button>
        <button className="button primary" disabled={blank}>
          Send
        </button>
      </div>
    </form>
  );
}
