import { api, data, useSession } from "../api/client";
import { useRevision } from "../api/revalidation";
import { Cases } from "../moderation/Cases";
import { ErrorNotice } from "../ui/ErrorNotice";
import { Setting, Switch } from "../ui/Setting";
import { toastOnError } from "../ui/toasts";
import { useLoaded } from "../ui/useLoaded";

const load = () => data(api.GET("/api/account/training"));

export function Privacy() {
  const days = useSession((session) => session.retention_days);
  const { data: training, error, reload } = useLoaded(load, useRevision());
  if (!training) return error && <ErrorNotice>{error}</ErrorNotice>;
  const share = (enabled: boolean) =>
    toastOnError(api.PATCH("/api/account/training", { body: { enabled } }).then(reload));
  return (
    <>
      <Switch
        label="Share rated replies for training"
        hint="Your admin can export each reply that you have rated, with the conversation up to it, without your name."
        on={training.enabled}
        change={share}
      />
      <Setting label="Chats are kept" hint="Your admin decides this.">
        <span>
          {days
            ? `${days} ${days === 1 ? "day" : "days"} after their last message, even if pinned`
            : "Until you delete them"}
        </span>
      </Setting>
      <Cases />
    </>
  );
}
