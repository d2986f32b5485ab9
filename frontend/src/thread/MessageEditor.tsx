/** Rewrites one of the person's messages. Only Send or Cancel ends an edit: Esc puts it aside. */
import { useRef } from "react";
import { create } from "zustand";
import { newId } from "../api/ids";
import type { Message } from "../api/types";
import { act } from "../chat/backends";
import { GrowingText } from "../ui/AutosizeTextarea";
import { once } from "../ui/clicks";
import { aboutMessage, discardEdits, edit, settleEdits, useEdits, valueOf } from "../ui/edits";
import { restFocus } from "../ui/focus";

/** The message whose editor was opened last, and those whose editors were put aside. */
const useEditors = create<{ opened: string; aside: string[] }>(() => ({ opened: "", aside: [] }));

export function startEditing(id: string): void {
  useEditors.setState({ opened: id });
}

export function useEditor(message: Message): { editing: boolean; unsent: boolean } {
  const unsent = "text" in useEdits(aboutMessage(message, "edit"));
  const editing = useEditors(
    ({ opened, aside }) => opened === message.id || (unsent && !aside.includes(message.id)),
  );
  return { editing, unsent };
}

export function Editor({ message }: { message: Message }) {
  const form = aboutMessage(message, "edit");
  const edits = useEdits(form);
  const text = valueOf(edits, "text", message.content);
  const focused = useEditors(({ opened }) => opened === message.id);
  /** The same text, sent again after an answer was lost, makes one branch. */
  const attempt = useRef({ text: "", id: "" });
  const blank = !text.trim();

  function close() {
    useEditors.setState(({ aside }) => ({ opened: "", aside: [...aside, message.id] }));
    restFocus();
  }

  function send() {
    if (attempt.current.text !== text) attempt.current = { text, id: newId() };
    act((backend, thread) =>
      once(form, async () => {
        await backend.edit(thread, message, text, attempt.current.id);
        settleEdits(form, edits);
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
      <GrowingText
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
