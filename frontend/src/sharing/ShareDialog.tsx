import { useCallback, useState } from "react";
import { api, data, useSession } from "../api/client";
import { ofChat } from "../api/params";
import type { Summary } from "../api/types";
import { contentUrl } from "../files/stored";
import { copyText } from "../ui/clipboard";
import { Dialog } from "../ui/Dialog";
import { ErrorNotice } from "../ui/ErrorNotice";
import { NameField } from "../ui/Field";
import { Form } from "../ui/Form";
import { Switch } from "../ui/Setting";
import { toast } from "../ui/toasts";
import { useLoaded } from "../ui/useLoaded";
import { SharedMessages } from "./SharedMessages";
import { fetchShares, ShareList, shareUrl } from "./ShareList";

const fetchPreview = (id: string) =>
  data(api.GET("/api/conversations/{conversation_id}/shares/preview", ofChat(id)));

export default function ShareDialog({ conversation: { id } }: { conversation: Summary }) {
  const publicAllowed = useSession((session) => session.public_shares);
  const [isPublic, setPublic] = useState(false);
  const shares = useLoaded(useCallback(() => fetchShares(id), [id]));
  const { data: preview, error } = useLoaded(useCallback(() => fetchPreview(id), [id]));

  async function create(value: (name: string) => string) {
    const body = { public: isPublic, title: value("title"), token: preview?.token };
    const request = { ...ofChat(id), body };
    const share = await data(api.POST("/api/conversations/{conversation_id}/shares", request));
    shares.reload();
    if (await copyText(shareUrl(share))) toast("Link copied.");
  }

  return (
    <Dialog title="Share this chat" className="wide">
      <div className="form">
        <p>
          A link shows exactly this, read-only, to{" "}
          {isPublic ? "anyone who has it" : "people who are signed in"}. Later changes stay private,
          and you can revoke it at any time.
        </p>
        {(error ?? shares.error) && <ErrorNotice>{error ?? shares.error}</ErrorNotice>}
        {preview && (
          <section className="share-preview" aria-label="Preview" tabIndex={0}>
            <SharedMessages messages={preview.messages} chartUrl={contentUrl} />
            {preview.messages.length === 0 && <p className="empty">No message can be shown.</p>}
          </section>
        )}
        {preview && (
          <Form action="Create link" submit={create}>
            <NameField label="Title" name="title" defaultValue={preview.title} />
            {publicAllowed && (
              <Switch
                label="Public link"
                hint="It opens without signing in."
                on={isPublic}
                change={setPublic}
              />
            )}
          </Form>
        )}
        {shares.data && shares.data.length > 0 && (
          <ShareList shares={shares.data} label={shareUrl} onRevoke={shares.reload} />
        )}
      </div>
    </Dialog>
  );
}
