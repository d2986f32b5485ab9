import { Link } from "lucide-react";
import { useCallback, useState } from "react";
import { api, data, useSession } from "../api/client";
import type { Summary } from "../api/types";
import { Setting, Switch } from "../settings/Setting";
import { copyText } from "../ui/clipboard";
import { Dialog } from "../ui/Dialog";
import { ErrorNotice } from "../ui/ErrorNotice";
import { attempt, toast } from "../ui/toasts";
import { useLoaded } from "../ui/useLoaded";
import { fetchShares, shareAddress, ShareList } from "./ShareList";

export function ShareDialog({ conversation: { id } }: { conversation: Summary }) {
  const publicAllowed = useSession((session) => session.public_shares);
  const [isPublic, setPublic] = useState(false);
  const { data: shares, error, reload } = useLoaded(useCallback(() => fetchShares(id), [id]));

  async function create() {
    const request = { params: { path: { conversation_id: id } }, body: { public: isPublic } };
    const share = await data(api.POST("/api/conversations/{conversation_id}/shares", request));
    reload();
    if (await copyText(shareAddress(share))) toast("Link copied.");
  }

  return (
    <Dialog title="Share this chat" className="wide">
      <div className="form">
        <p>
          A link shows the chat as it is now, read-only, to{" "}
          {isPublic ? "anyone who has it" : "people who are signed in"}. Later messages stay
          private, and you can revoke it at any time.
        </p>
        {publicAllowed && (
          <Setting label="Public link" hint="It opens without signing in.">
            <Switch label="Public link" on={isPublic} change={setPublic} />
          </Setting>
        )}
        {error && <ErrorNotice>{error}</ErrorNotice>}
        {shares && shares.length > 0 && (
          <ShareList shares={shares} label={shareAddress} onRevoke={reload} />
        )}
        <div className="buttons">
          <button className="button primary" data-autofocus onClick={() => attempt(create())}>
            <Link /> Create link
          </button>
        </div>
      </div>
    </Dialog>
  );
}
