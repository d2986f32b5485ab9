import { useEffect, useRef } from "react";
import { useShallow } from "zustand/react/shallow";
import { useConversations } from "../chat/conversations";
import { useModels } from "../chat/models";
import { openRoute, useOpenFailure } from "../chat/openRoute";
import { useOutbox } from "../chat/outbox";
import { useThreads, type Thread } from "../chat/threads";
import { Composer } from "../composer/Composer";
import { Link, navigate, useRoute } from "../routing/router";
import { ConnectionNotice } from "../ui/ConnectionNotice";
import { useTitle } from "../ui/useTitle";
import { VoiceBar } from "../voice/VoiceBar";
import { ArchivedNotice } from "./ArchivedNotice";
import { ChatHeader } from "./ChatHeader";
import { Greeting, Starters } from "./EmptyChat";
import { startEditing } from "./MessageEditor";
import { Messages } from "./Messages";
import "./thread.css";
import { Viewport, type ViewportHandle } from "./Viewport";

export function ChatPage() {
  const thread = useThreads(({ threads, openId }) => threads[openId]);
  const summary = useConversations(({ conversations }) => thread && conversations[thread.id]);
  const failure = useOpenFailure();
  useTitle(thread?.kind === "temporary" ? "Temporary chat" : summary?.title);
  return (
    <>
      <ChatHeader thread={thread} summary={thread?.kind === "saved" ? summary : undefined} />
      {thread && <Chat key={thread.id} thread={thread} />}
      {!thread && failure && (
        <div className="absent">
          <h1 className="display-title">
            {failure.missing ? "This chat is not here" : "This chat did not load"}
          </h1>
          <p>
            {failure.missing ? "It was deleted, or it belongs to someone else." : failure.message}
          </p>
          {failure.missing ? (
            <Link to="" className="button primary">
              Start a new chat
            </Link>
          ) : (
            <button className="button primary" onClick={() => openRoute(useRoute.getState())}>
              Try again
            </button>
          )}
        </div>
      )}
    </>
  );
}

function Chat({ thread }: { thread: Thread }) {
  const { id, kind, messages } = thread;
  const pending = useOutbox(
    useShallow((outbox) => outbox.pending.filter(({ threadId }) => threadId === id)),
  );
  const unavailable = useModels((models) => models.unavailable);
  const viewport = useRef<ViewportHandle>(null);
  const empty = messages.length + pending.length === 0;

  // A new chat gets its address once its first message is stored.
  useEffect(() => {
    if (kind === "saved" && useRoute.getState().id !== id) navigate(`c/${id}`, { replace: true });
  }, [id, kind]);

  return (
    <div className={empty ? "chat blank" : "chat"}>
      {empty ? (
        <Greeting thread={thread} />
      ) : (
        <Viewport ref={viewport} firstId={messages[0]?.id}>
          <Messages thread={thread} pending={pending} />
        </Viewport>
      )}
      <div className="dock">
        <ConnectionNotice />
        {empty && unavailable && (
          <p className="notice" role="status">
            {unavailable}
          </p>
        )}
        <ArchivedNotice id={id} />
        <VoiceBar thread={thread} />
        <Composer thread={thread} onSend={() => viewport.current?.toEnd()} onEdit={startEditing} />
      </div>
      {empty ? (
        <Starters thread={thread} />
      ) : (
        <p className="footnote">
          {kind === "temporary"
            ? "Temporary chat: nothing is saved, and it ends when you leave."
            : "Models make mistakes. Check what matters."}
        </p>
      )}
    </div>
  );
}
