import { Flag, Info, Play, RefreshCw, ThumbsDown, ThumbsUp } from "lucide-react";
import { memo, useEffect, useRef } from "react";
import type { Feedback, Message } from "../api/types";
import { withOpenThread } from "../chat/backends";
import { rate } from "../chat/saved";
import { isActive } from "../chat/threads";
import { Citations } from "../files/Citations";
import { ReplyText } from "../markdown/ReplyText";
import { answerOf } from "../markdown/sections";
import { CodeRuns } from "../tools/CodeRuns";
import { Steps } from "../tools/Steps";
import { singleFlight } from "../ui/clicks";
import { CopyButton } from "../ui/CopyButton";
import { showDialog } from "../ui/Dialog";
import { ErrorNotice } from "../ui/ErrorNotice";
import { refocusComposer } from "../ui/focus";
import { IconButton } from "../ui/IconButton";
import { announce, toastOnError } from "../ui/toasts";
import { ReadAloudButton } from "../voice/VoiceButtons";
import { BranchSwitcher } from "./BranchSwitcher";
import { ModerationNotice } from "./ModerationNotice";
import { Provenance } from "./Provenance";
import { WaitingNote } from "./WaitingNote";

interface Props {
  message: Message;
  stored: boolean;
  /** A reply is running somewhere in the thread. */
  busy: boolean;
  last: boolean;
}

export const Reply = memo(function Reply({ message, stored, busy, last }: Props) {
  const { id, content, status, error, waiting, moderation } = message;
  const fromModel = stored && content !== "" && moderation?.action !== "support";
  const active = isActive(message);
  const article = useAnnouncement(active);
  const ask = (how: "resume" | "regenerate" | "readAll") =>
    withOpenThread((backend, thread) =>
      singleFlight(id, () => backend[how](thread, message).then(refocusComposer)),
    );
  const resume = () => ask("resume");
  const regenerate = () => ask("regenerate");
  const cutShort =
    status === "stopped" || (status === "complete" && message.finish_reason === "length");

  return (
    <article
      ref={article}
      id={id}
      className="message reply"
      aria-label="Hearth"
      data-status={status}
    >
      <Steps steps={message.tool_calls} active={active} />
      <ReplyText key={id} text={content} streaming={active} />
      {!active && <CodeRuns key={`runs:${id}`} within={article} messageId={stored ? id : null} />}
      {active && <WaitingNote waiting={waiting} begun={content !== ""} />}
      {status === "failed" && (
        <ErrorNotice
          action={
            last && (
              <button className="button" onClick={resume}>
                <RefreshCw /> Retry
              </button>
            )
          }
        >
          {error || "The reply failed."}
        </ErrorNotice>
      )}
      {status === "blocked" && !moderation && (
        <ErrorNotice>{error || "This reply was withheld."}</ErrorNotice>
      )}
      {!active && <ModerationNotice message={message} />}
      <Citations message={message} />
      <Provenance
        message={message}
        busy={busy}
        regenerate={regenerate}
        readAll={() => ask("readAll")}
      />
      {!active && (
        <div className={last ? "actions shown" : "actions"}>
          <BranchSwitcher message={message} />
          {content && <CopyButton text={() => answerOf(content)} />}
          {content && <ReadAloudButton id={id} />}
          {fromModel && <Thumbs message={message} />}
          <IconButton icon={RefreshCw} label="Regenerate" disabled={busy} onClick={regenerate} />
          {message.trace && (
            <IconButton
              icon={Info}
              label="Details"
              onClick={() => showDialog(import("./DetailsDialog"), { message })}
            />
          )}
          {fromModel && (
            <IconButton
              icon={Flag}
              label="Report"
              onClick={() => showDialog(import("./ReportDialog"), { message })}
            />
          )}
          {cutShort && (
            <span className="status">
              {status === "stopped" ? "Stopped" : "Reached the length limit"}
            </span>
          )}
          {cutShort && last && (
            <button className="button" onClick={resume}>
              <Play /> Continue
            </button>
          )}
        </div>
      )}
    </article>
  );
});

function Thumbs({ message }: { message: Message }) {
  const thumb = (rating: Feedback["rating"]) => {
    const given = message.feedback?.rating === rating;
    async function toggle() {
      await rate(message, given ? null : { rating, comment: message.feedback?.comment ?? "" });
      if (!given) showDialog(import("./FeedbackDialog"), { message, rating });
    }
    return {
      "aria-pressed": given,
      onClick: () => toastOnError(singleFlight(`rate:${message.id}`, toggle)),
    };
  };
  return (
    <>
      <IconButton icon={ThumbsUp} label="Good reply" {...thumb("up")} />
      <IconButton icon={ThumbsDown} label="Bad reply" {...thumb("down")} />
    </>
  );
}

/** Reads a reply to screen readers once, when it ends, rather than word by word. */
function useAnnouncement(active: boolean) {
  const article = useRef<HTMLElement>(null);
  const wasActive = useRef(false);
  useEffect(() => {
    if (active) {
      announce("Hearth is replying.");
    } else if (wasActive.current) {
      const answers =
        article.current?.querySelectorAll<HTMLElement>(":scope > :is(.markdown, .moderated)") ?? [];
      announce(Array.from(answers, (answer) => answer.innerText).join("\n") || "The reply ended.");
    }
    wasActive.current = active;
  }, [active]);
  return article;
}
