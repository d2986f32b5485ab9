import { BookmarkPlus, Clock, Pencil, X } from "lucide-react";
import { memo, useState } from "react";
import { create } from "zustand";
import { newId } from "../api/ids";
import type { Message } from "../api/types";
import { draftKey, returnToDraft } from "../chat/drafts";
import type { Letter } from "../chat/outbox";
import { GrowingText } from "../composer/GrowingText";
import { MessageFiles } from "../files/MessageFiles";
import { showDialog } from "../shell/dialogs";
import { restFocus } from "../shell/shortcuts";
import { CopyButton } from "../ui/CopyButton";
import { IconButton } from "../ui/IconButton";
import { act } from "./act";
import { Branches } from "./Branches";
import { Bubble } from "./Bubble";
import { ModerationNotice } from "./ModerationNotice";

/** The id of the message being edited. */
export const useEditing = create<string>(() => "");

interface Props {
  message: Message;
  stored: boolean;
  /** A reply is running somewhere in the thread. */
  busy: boolean;
  queued: boolean;
  /** Moderation kept it from the model. */
  refused: boolean;
}

export const UserMessage = memo(function UserMessage({
  message,
  stored,
  busy,
  queued,
  refused,
}: Props) {
  const { id, content } = message;
  const editing = useEditing((editingId) => editingId === id);
  const withdraw = () =>
    act(async (backend, thread) => {
      await backend.withdraw(thread, message);
      returnToDraft(draftKey(thread), message);
      restFocus();
    });

  return (
    <article
      id={id}
      className={`message user${queued ? " queued" : ""}${refused ? " refused" : ""}`}
      aria-label="You"
    >
      <MessageFiles files={message.files} message={message} />
      {editing ? <Editor message={message} /> : <Bubble text={content} />}
      {!editing && <ModerationNotice message={message} />}
      {queued && (
        <div className="actions shown">
          <span className="status">
            <Clock /> Queued
          </span>
          <IconButton icon={X} label="Take back" onClick={withdraw} />
        </div>
      )}
      {!queued && !editing && (
        <div className={refused ? "actions shown" : "actions"}>
          {refused && <span className="status">Not sent to the model</span>}
          {stored && !refused && (
            <IconButton
              icon={BookmarkPlus}
              label="Save to memory"
              onClick={() => showDialog("MemoryDialog", { text: content })}
            />
          )}
          <CopyButton text={() => content} />
          <IconButton
            icon={Pencil}
            label="Edit"
            disabled={busy}
            onClick={() => useEditing.setState(id)}
          />
          <Branches message={message} />
        </div>
      )}
    </article>
  );
});

/** A message on its way to the server. */
export function PendingMessage({ letter: { content, files = [] } }: { letter: Letter }) {
  return (
    <article className="message user pending" aria-label="You">
      <MessageFiles files={files} />
      <Bubble text={content} />
      <div className="actions shown">
        <span className="status">
          <Clock /> Sending…
        </span>
      </div>
    </article>
  );
}

function stopEditing(): void {
  useEditing.setState("");
  restFocus();
}

function Editor({ message }: { message: Message }) {
  const [edit, setEdit] = useState(() => ({ id: newId(), text: message.content }));
  const blank = !edit.text.trim();
  return (
    <form
      className="editor"
      onSubmit={(event) => {
        event.preventDefault();
        if (blank) return;
        act((backend, thread) =>
          backend.edit(thread, message, edit.text, edit.id).then(stopEditing),
        );
      }}
    >
      <GrowingText
        aria-label="Edit message"
        value={edit.text}
        focused
        onChange={(event) => setEdit({ id: newId(), text: event.target.value })}
        onKeyDown={(event) => {
          if (event.key !== "Escape") return;
          event.preventDefault();
          stopEditing();
        }}
      />
      <div className="buttons">
        <button type="button" className="button" onClick={stopEditing}>
          Cancel
        </button>
        <button className="button primary" disabled={blank}>
          Send
        </button>
      </div>
    </form>
  );
}
