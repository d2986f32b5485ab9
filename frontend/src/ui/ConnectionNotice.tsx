import { Unplug, WifiOff } from "lucide-react";
import { useConnection } from "../api/socket";
import { OutageNotice } from "./OutageNotice";

export function ConnectionNotice() {
  const connection = useConnection();
  return (
    <div className="connection" role="status">
      {connection === "offline" && (
        <div className="notice">
          <WifiOff />
          <p>
            <strong>Reconnecting…</strong> Hearth cannot be reached. Replies and messages will carry
            on when it is back.
          </p>
        </div>
      )}
      {connection === "blocked" && (
        <div className="notice">
          <Unplug />
          <p>
            <strong>Live updates are blocked,</strong> so replies arrive in steps. A proxy is
            probably dropping the Upgrade header: ask your admin to let websockets through.
          </p>
        </div>
      )}
      <OutageNotice />
    </div>
  );
}
