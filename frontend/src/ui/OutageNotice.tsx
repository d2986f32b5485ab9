import { TriangleAlert } from "lucide-react";
import { useOutages } from "../api/socket";
import type { Outage } from "../api/types";

const JOBS_WAIT = "New files, imports and titles wait, and will be done when it is back.";

/** What is missing, and what that means for the person. */
const WORDS: Record<Outage, [string, string]> = {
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

export function OutageNotice() {
  const { outages } = useOutages();
  // Jobs also stop for lack of Redis, the database or room, which is then the thing to say.
  const hasCause = outages.some((outage) => outage !== "jobs" && outage !== "search");
  return outages
    .filter((outage) => outage !== "jobs" || !hasCause)
    .map((outage) => (
      <div className="notice" key={outage}>
        <TriangleAlert />
        <p>
          <strong>{WORDS[outage][0]}</strong> {WORDS[outage][1]}
        </p>
      </div>
    ));
}
