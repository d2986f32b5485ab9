import { Archive, MessageSquare, Search } from "lucide-react";
import { useCallback, useEffect, useState, type KeyboardEvent } from "react";
import { api, data } from "../api/client";
import type { SearchHit } from "../api/types";
import { navigate } from "../shell/router";
import { closeDialog, Dialog } from "../ui/Dialog";
import { isComposing } from "../ui/keys";
import { useLoaded } from "../ui/useLoaded";
import { newestFirst, titleOf, useLibrary } from "./conversations";
import { dayOf } from "./dates";
import "./search.css";

const PAUSE_MS = 150;

/** With nothing to look for, the most recent chats. */
async function search(q: string): Promise<SearchHit[]> {
  if (q) return (await data(api.GET("/api/search", { params: { query: { q } } }))).items;
  const recent = newestFirst(useLibrary.getState().conversations).filter(
    ({ archived }) => !archived,
  );
  const snippet = { before: "", match: "", after: "" };
  return recent.slice(0, 8).map((conversation) => ({ conversation, message_id: null, snippet }));
}

function open({ conversation, message_id }: SearchHit): void {
  closeDialog();
  navigate(`c/${conversation.id}${message_id ? `?message=${message_id}` : ""}`);
}

export function SearchDialog() {
  const [typed, setTyped] = useState("");
  const [query, setQuery] = useState("");
  const [chosen, choose] = useState(0);
  const { data: hits, error } = useLoaded(useCallback(() => search(query), [query]));
  const hit = hits?.[chosen];

  useEffect(() => {
    const timer = setTimeout(() => setQuery(typed.trim()), PAUSE_MS);
    return () => clearTimeout(timer);
  }, [typed]);
  useEffect(() => {
    document.getElementById(`hit-${chosen}`)?.scrollIntoView({ block: "nearest" });
  }, [chosen]);

  function onKeyDown(event: KeyboardEvent) {
    if (!hit || isComposing(event.nativeEvent)) return;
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
          }}
          onKeyDown={onKeyDown}
        />
      </div>
      <div id="hits" role="listbox" aria-label="Results" hidden={!hit}>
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
      <span className="hint">{dayOf(conversation.updated_at)}</span>
    </>
  );
}
