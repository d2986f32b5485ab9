import { BookmarkPlus, Clock, Pencil, X } from "lucide-react";
import { memo } from "react";
import { hasCode } from "../api/client";
import type { Message } from "../api/types";
import type { Backend } from "../chat/backend";
import { withOpenThread } from "../chat/backends";
import { draftKey, returnToDraft } from "../chat/drafts";
import type { PendingMessage } from "../chat/outbox";
import type { Thread } from "../chat/threads";
import { Bubble } from "../ui/Bubble";
import { singleFlight } from "../ui/clicks";
import { CopyButton } from "../ui/CopyButton";
import { showDialog } from "../ui/Dialog";
import { messageFormName } from "../ui/edits";
import { refocusComposer } from "../ui/focus";
import { IconButton } from "../ui/IconButton";
import { toast } from "../ui/toasts";
import { BranchSwitcher } from "./BranchSwitcher";
import { MessageEditor, startEditing, useEditor } from "./MessageEditor";
import { MessageFiles } from "./MessageFiles";
import { ModerationNotice } from "./ModerationNotice";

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
  const { editing, unsent } = useEditor(message);
  const withdraw = () =>
    withOpenThread((backend, thread) => singleFlight(id, () => takeBack(backend, thread, message)));

  return (
    <article
      id={id}
      className={`message user${queued ? " queued" : ""}${refused ? " refused" : ""}`}
      aria-label="You"
    >
      <MessageFiles files={message.files} message={message} />
      {editing ? <MessageEditor message={message} /> : <Bubble text={content} />}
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
        <div className={refused || unsent ? "actions shown" : "actions"}>
          {refused && <span className="status">Not sent to the model</span>}
          {unsent && <span className="status">Edit not sent</span>}
          {stored && !refused && (
            <IconButton
              icon={BookmarkPlus}
              label="Save to memory"
              onClick={() =>
                showDialog(import("../settings/MemoryDialog"), {
                  text: content,
                  persistAs: messageFormName(message, "memory"),
                })
              }
            />
          )}
          <CopyButton text={() => content} />
          <IconButton icon={Pencil} label="Edit" disabled={busy} onClick={() => startEditing(id)} />
          <BranchSwitcher message={message} />
        </div>
      )}
    </article>
  );
});

/** A message on its way to the server. */
export function PendingUserMessage({ content, files = [] }: PendingMessage) {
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

async function takeBack(backend: Backend, thread: Thread, message: Message): Promise<void> {
  await backend.withdraw(thread, message).catch((error: unknown) => {
    if (!hasCode(error, "unreachable")) throw error;
    // The server may have removed it all the same, and then this is the only copy.
    toast("Hearth cannot be reached, so this message may still be sent.");
  });
  returnToDraft(draftKey(thread), message);
  refocusComposer();
}
