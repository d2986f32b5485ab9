import { fetchShares, ShareList } from "../sharing/ShareList";
import { useLoaded } from "../ui/useLoaded";

export function SharedLinks() {
  const { data: shares, error, reload } = useLoaded(fetchShares);
  if (!shares?.length)
    return <p className="empty">{shares ? "You have not shared any chats." : error}</p>;
  return <ShareList shares={shares} label={({ title }) => title} onRevoke={reload} />;
}
