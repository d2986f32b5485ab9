import { Ellipsis } from "lucide-react";
import { memo } from "react";
import type { Summary } from "../api/types";
import { titleOf } from "../chat/conversations";
import { Link } from "../routing/router";
import { Menu } from "../ui/Menu";
import { conversationActions } from "./actions";

interface Props {
  conversation: Summary;
  current?: boolean;
  /** Shown after the title. */
  note?: string;
}

export const ConversationEntry = memo(function ConversationEntry({
  conversation,
  current,
  note,
}: Props) {
  const title = titleOf(conversation);
  return (
    <li className="conversation-entry">
      <Link
        to={`c/${conversation.id}`}
        className="entry"
        title={title}
        aria-current={current && "page"}
      >
        <span className="clipped" dir="auto">
          {title}
        </span>
        {note && <span className="hint">{note}</span>}
      </Link>
      <Menu label={`Options for ${title}`} items={() => conversationActions(conversation)}>
        <Ellipsis />
      </Menu>
    </li>
  );
});
