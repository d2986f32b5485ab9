import type { Summary } from "../api/types";
import { loadMoreConversations, newestFirst, useConversations } from "../chat/conversations";
import { ConversationEntry } from "../conversations/ConversationEntry";
import { useRoute } from "../routing/router";
import { dateGroup } from "../ui/format";
import { LoadMore } from "../ui/LoadMore";

export function History() {
  const { loaded, conversations, next, horizon } = useConversations();
  const openId = useRoute(({ id }) => id);

  const groups = new Map<string, Summary[]>([["Pinned", []]]);
  for (const conversation of newestFirst(conversations)) {
    const { archived, pinned, updated_at } = conversation;
    if (archived || (!pinned && updated_at < horizon)) continue;
    const heading = pinned ? "Pinned" : dateGroup(updated_at);
    groups.set(heading, [...(groups.get(heading) ?? []), conversation]);
  }
  const filled = [...groups].filter(([, members]) => members.length > 0);

  return (
    <>
      {filled.map(([heading, members]) => (
        <section key={heading} aria-label={heading}>
          <h2>{heading}</h2>
          <ul className="plain-list">
            {members.map((item) => (
              <ConversationEntry key={item.id} conversation={item} current={item.id === openId} />
            ))}
          </ul>
        </section>
      ))}
      {loaded && filled.length === 0 && <p className="empty">Your chats will appear here.</p>}
      {next && <LoadMore key={next} label="Show older chats" load={loadMoreConversations} />}
    </>
  );
}
