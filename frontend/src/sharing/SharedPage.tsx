import { useCallback } from "react";
import { SignIn } from "../account/SignIn";
import { api, data, hasCode } from "../api/client";
import { appUrl } from "../api/url";
import { Link } from "../routing/router";
import { formatDate, pluralize } from "../ui/format";
import { Logo } from "../ui/Logo";
import { StandalonePage } from "../ui/StandalonePage";
import { useLoaded } from "../ui/useLoaded";
import { useTitle } from "../ui/useTitle";
import { SharedMessages } from "./SharedMessages";

async function fetchShared(share_id: string) {
  try {
    return await data(api.GET("/api/shared/{share_id}", { params: { path: { share_id } } }));
  } catch (error) {
    if (hasCode(error, "unauthenticated")) return "private";
    if (hasCode(error, "not_found")) return "gone";
    throw error;
  }
}

export default function SharedPage({ id }: { id: string }) {
  const { data: shared, error } = useLoaded(useCallback(() => fetchShared(id), [id]));
  useTitle(typeof shared === "object" ? shared.title : undefined);
  if (shared === "private") return <SignIn lead="Sign in to read this shared chat." />;
  if (shared === "gone" || error) {
    return (
      <StandalonePage
        title="This link does not work"
        lead={error ?? "It was revoked, or the chat was deleted."}
      >
        <Link to="" className="button">
          Go to Hearth
        </Link>
      </StandalonePage>
    );
  }
  if (!shared) return null;
  return (
    <div className="shared">
      <header className="header">
        <span className="brand">
          <Logo size={22} /> Hearth
        </span>
        <Link to="" className="button">
          Start your own chat
        </Link>
      </header>
      <main className="column">
        <hgroup>
          <h1 className="display-title">{shared.title}</h1>
          <p className="hint">Shared on {formatDate(shared.created_at)} · Read-only</p>
        </hgroup>
        <SharedMessages
          messages={shared.messages}
          chartUrl={(chartId) => appUrl(`api/shared/${id}/charts/${chartId}`)}
        />
        {shared.withdrawn > 0 && (
          <p className="hint">
            {pluralize(shared.withdrawn, "message")} withdrawn since this chat was shared.
          </p>
        )}
      </main>
    </div>
  );
}
