import { Archive, MessageSquare, Search } from "lucide-react";
import { useEffect, useState, type KeyboardEvent } from "react";
import type { SearchHit } from "../api/types";
import { titleOf } from "../chat/conversations";
import { navigate } from "../routing/router";
import { closeDialog, Dialog } from "../ui/Dialog";
import { formatDate } from "../ui/format";
import { isComposing } from "../ui/keys";
import { LoadMore } from "../ui/LoadMore";
import "./search.css";
import { useSearch } from "./useSearch";

function open({ conversation, message_id }: SearchHit): void {
  closeDialog();
  navigate(`c/${conversation.id}${message_id ? `?message=${message_id}` : ""}`);
}

export default function SearchDialog() {
  const [typed, setTyped] = useState("");
  const [chosen, choose] = useState(0);
  const [openFirst, setOpenFirst] = useState(false);
  const { query, hits, error, isCurrent, loadMore } = useSearch(typed.trim(), openFirst);
  const hit = hits?.[chosen];

  // An Enter that came before the results is meant for the first of them.
  useEffect(() => {
    if (openFirst && isCurrent && hits?.[0]) open(hits[0]);
  }, [openFirst, isCurrent, hits]);
  useEffect(() => {
    document.getElementById(`hit-${chosen}`)?.scrollIntoView({ block: "nearest" });
  }, [chosen]);

  function onKeyDown(event: KeyboardEvent) {
    if (isComposing(event.nativeEvent)) return;
    if (!isCurrent && event.key === "Enter") setOpenFirst(true);
    if (!isCurrent || !hit) return;
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) choose((chosen + step + hits.length) % hits.length);
    else if (event.key === "Enter") open(hit);
    else return;
    event.preventDefault();
  }

  return (
    <Dialog title="Search chats" className="wide search">
      <div className="search-box">
        <Search />
        <input
          role="combobox"
          aria-label="Search chats"
          aria-expanded={Boolean(hit)}
          aria-controls="hits"
          aria-activedescendant={hit && `hit-${chosen}`}
          placeholder="Search titles and messages"
          autoComplete="off"
          data-autofocus
          value={typed}
          onChange={(event) => {
            setTyped(event.target.value);
            choose(0);
            setOpenFirst(false);
          }}
          onKeyDown={onKeyDown}
        />
      </div>
      <div className="search-results" data-scroller hidden={!hit}>
        <div id="hits" role="listbox" aria-label="Results">
          {hits?.map((item, index) => (
            <div
              key={item.conversation.id}
              id={`hit-${index}`}
              className="entry"
              role="option"
              aria-selected={index === chosen}
              onClick={() => open(item)}
            >
              <Hit {...item} />
            </div>
          ))}
        </div>
        {loadMore && (
          <LoadMore key={`${query} ${hits?.length}`} label="Show more results" load={loadMore} />
        )}
      </div>
      <div role="status">
        {!hit && (hits ?? error) && (
          <p className="empty">
            {error ?? (query ? `Nothing matches “${query}”.` : "You have no chats yet.")}
          </p>
        )}
      </div>
    </Dialog>
  );
}

/** A snippet is cut from Markdown, whose marks are only noise here. */
function plain(text: string): string {
  return text.replace(/\*\*|`+|#+ |\||-{3,}|\\[()[\]]|<\/?think>/g, "");
}

/** Few enough that the match fits on the line, even on a phone. */
function lastWords(text: string): string {
  return text.length > 24 ? `…${text.slice(-24).replace(/^\S*\s/, "")}` : text;
}

function Hit({ conversation, message_id, snippet }: SearchHit) {
  return (
    <>
      {conversation.archived ? <Archive role="img" aria-label="Archived" /> : <MessageSquare />}
      <div className="clipped">
        <p className="clipped">{titleOf(conversation)}</p>
        {message_id && (
          <p className="hint clipped">
            {lastWords(plain(snippet.before))}
            <mark>{snippet.match}</mark>
            {plain(snippet.after)}
          </p>
        )}
      </div>
      <span className="hint">{formatDate(conversation.updated_at)}</span>
    </>
  );
}
