import { TriangleAlert, Unplug, WifiOff, type LucideIcon } from "lucide-react";
import { useConnection, useOutages } from "../api/socket";
import type { Outage } from "../api/types";

type Problem = "offline" | "blocked" | Outage;

const JOBS_WAIT = "New files, imports and titles wait, and will be done when it is back.";

/** What is missing, and what that means for the person. */
const WORDS: Record<Problem, [string, string]> = {
  offline: [
    "Reconnecting…",
    "Hearth cannot be reached. Replies and messages will carry on when it is back.",
  ],
  blocked: [
    "Live updates are blocked,",
    "so replies arrive in steps. A proxy is probably dropping the Upgrade header: ask your admin to let websockets through.",
  ],
  database: [
    "Hearth cannot reach its database.",
    "Replies and messages will carry on when it is back.",
  ],
  disk: ["The server’s disk is full.", "Files and messages may be refused. Tell your admin."],
  redis: ["Redis is down.", `Chat works, but replies may arrive in steps. ${JOBS_WAIT}`],
  jobs: ["Background work has stopped.", `Chat works. ${JOBS_WAIT}`],
  search: [
    "File search is down.",
    "Chat works, but replies cannot draw on knowledge bases or long files.",
  ],
};

export function ConnectionNotice() {
  const connection = useConnection();
  const { outages } = useOutages();
  // Jobs also stop for lack of Redis, the database or room, which is then the thing to say.
  const hasCause = outages.some((outage) => outage !== "jobs" && outage !== "search");
  const shown = outages.filter((outage) => outage !== "jobs" || !hasCause);
  return (
    <div className="connection" role="status">
      {connection === "offline" && notice("offline", WifiOff)}
      {connection === "blocked" && notice("blocked", Unplug)}
      {shown.map((outage) => notice(outage, TriangleAlert))}
    </div>
  );
}

function notice(problem: Problem, Icon: LucideIcon) {
  return (
    <div className="notice" key={problem}>
      <Icon />
      <p>
        <strong>{WORDS[problem][0]}</strong> {WORDS[problem][1]}
      </p>
    </div>
  );
}
