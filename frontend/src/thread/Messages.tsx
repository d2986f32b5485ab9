import { Fragment, useEffect } from "react";
import { loadOlder } from "../chat/loading";
import type { PendingMessage } from "../chat/outbox";
import { isActive, type Thread } from "../chat/threads";
import { useRoute } from "../routing/router";
import { LoadMore } from "../ui/LoadMore";
import { CompactionMarker, useCompactions } from "./CompactionMarker";
import "./messages.css";
import { Reply } from "./Reply";
import { PendingUserMessage, UserMessage } from "./UserMessage";

export function Messages({ thread, pending }: { thread: Thread; pending: PendingMessage[] }) {
  const { id, messages, older } = thread;
  const compactions = useCompactions(thread);
  const running = messages.findIndex(isActive);
  const busy = running >= 0;
  const stored = thread.kind === "saved";
  useScrollToTarget(thread);

  return (
    <>
      {older && <LoadMore key={older} label="Show earlier messages" load={() => loadOlder(id)} />}
      {messages.map((message, index) => {
        const queued = busy && index > running;
        const compaction = compactions.find(({ through_id }) => through_id === message.id);
        return (
          // Keyed by place, so that the branch arrows keep their focus when the message changes.
          <Fragment key={message.parent_id}>
            {message.role === "user" ? (
              <UserMessage
                message={message}
                stored={stored}
                busy={busy}
                queued={queued && messages.slice(index + 1, index + 2).some(isActive)}
                refused={messages[index + 1]?.moderation?.action === "blocked"}
              />
            ) : (
              !(queued && isActive(message)) && (
                <Reply
                  message={message}
                  stored={stored}
                  busy={busy}
                  last={index === messages.length - 1}
                />
              )
            )}
            {compaction && <CompactionMarker compaction={compaction} />}
          </Fragment>
        );
      })}
      {pending
        .filter((unsent) => !messages.some((message) => message.id === unsent.id))
        .map((message) => (
          <PendingUserMessage key={message.id} {...message} />
        ))}
    </>
  );
}

/** Brings the message that a search found into view, once it has loaded. */
function useScrollToTarget({ messages }: Thread): void {
  const target = useRoute(({ message }) => message);
  const present = target !== null && messages.some(({ id }) => id === target);
  useEffect(() => {
    const element = present && document.getElementById(target);
    if (!element) return;
    element.scrollIntoView({ block: "start" });
    element.animate({ background: ["var(--accent-wash)", "transparent"] }, 2500);
  }, [target, present]);
}
