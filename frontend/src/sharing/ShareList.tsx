import { api, data } from "../api/client";
import type { Share } from "../api/types";
import { appUrl } from "../api/url";
import { CopyButton } from "../ui/CopyButton";
import { formatDate } from "../ui/format";
import "../ui/setting.css";
import { toastOnError } from "../ui/toasts";

export function shareUrl({ id }: Share): string {
  return appUrl(`share/${id}`);
}

export async function fetchShares(conversation_id?: string): Promise<Share[]> {
  return (await data(api.GET("/api/shares", { params: { query: { conversation_id } } }))).items;
}

interface Props {
  shares: Share[];
  label: (share: Share) => string;
  onRevoke: () => void;
}

export function ShareList({ shares, label, onRevoke }: Props) {
  const revoke = (share_id: string) =>
    api.DELETE("/api/shares/{share_id}", { params: { path: { share_id } } });
  return (
    <ul className="plain-list rows">
      {shares.map((share) => (
        <li key={share.id}>
          <div className="clipped">
            <a href={shareUrl(share)} target="_blank" rel="noreferrer">
              {label(share)}
            </a>
            <p className="hint">
              {share.public ? "Public" : "Signed-in people"} · {formatDate(share.created_at)}
            </p>
          </div>
          <CopyButton label="Copy link" text={() => shareUrl(share)} />
          <button className="button" onClick={() => toastOnError(revoke(share.id).then(onRevoke))}>
            Revoke
          </button>
        </li>
      ))}
    </ul>
  );
}
