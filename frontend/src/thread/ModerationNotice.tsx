import { EyeOff, Flag, ShieldAlert } from "lucide-react";
import type { Message } from "../api/types";
import { showDialog } from "../ui/Dialog";

const APPEALS = {
  pending: "Appeal sent. A moderator will look at it.",
  refused: "A moderator upheld this.",
  granted: "A moderator allowed this.",
};

/** What the person's policy did to a message or its reply, and how to object. */
export function ModerationNotice({ message }: { message: Message }) {
  const { moderation, status } = message;
  if (!moderation) return null;
  const { action, reason, appeal, case_id: caseId } = moderation;
  const appealButton = (className: string, words: string) =>
    caseId &&
    !appeal && (
      <button
        className={className}
        onClick={() => showDialog(import("./AppealDialog"), { message, caseId })}
      >
        {words}
      </button>
    );
  if (action === "redacted" || action === "flagged") {
    return (
      <p className="aside-note">
        {action === "flagged" ? <Flag /> : <EyeOff />} <span>{reason}</span>
      </p>
    );
  }
  if (action === "support" || status !== "blocked") {
    return (
      <p className="aside-note">
        {appeal && APPEALS[appeal]}
        {appealButton("link", "This is not about me")}
      </p>
    );
  }
  return (
    <div className="notice moderated" role="status">
      <ShieldAlert />
      <div>
        <p>{reason}</p>
        {message.conversation_id && !appeal && (
          <p className="hint">
            A moderator can read what was blocked, but not the rest of the chat.
          </p>
        )}
        {appeal && (
          <p className="hint">
            {APPEALS[appeal]} {appeal === "granted" && "Regenerate to get a reply."}
          </p>
        )}
      </div>
      {appealButton("button", "Appeal")}
    </div>
  );
}
