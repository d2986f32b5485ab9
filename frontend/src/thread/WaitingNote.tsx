import type { Waiting } from "../api/types";

function explain({ reason, position, tokens_read, prompt_tokens }: Waiting): string {
  switch (reason) {
    case "previous_reply":
      return "Waiting for the previous reply";
    case "loading":
      return "Loading the model";
    case "files":
      return "Reading your files";
    case "queue":
      return position && position > 1 ? `Number ${position} in the queue` : "Next in the queue";
    case "reading": {
      const share =
        tokens_read && prompt_tokens ? `, ${Math.round((100 * tokens_read) / prompt_tokens)}%` : "";
      return `Reading the conversation${share}`;
    }
    case "tool":
      return "Preparing the tool";
    case "recovering":
      return "Interrupted. Picking up where it left off";
  }
}

/** The sign of life under a running reply, with the reason whenever it is not growing. */
export function WaitingNote({ waiting, begun }: { waiting: Waiting | null; begun: boolean }) {
  return (
    <div className={begun ? "waiting begun" : "waiting"} role="status">
      <span className="pulse" />
      {waiting && <span className="reason">{waiting.detail ?? explain(waiting)}</span>}
      {waiting?.detail && waiting.prompt_tokens ? (
        <progress
          aria-label="Progress"
          value={waiting.tokens_read ?? 0}
          max={waiting.prompt_tokens}
        />
      ) : null}
    </div>
  );
}
