import { ChevronLeft, Library, MessageCircle, Plus, Settings2, Users } from "lucide-react";
import { useRevision } from "../api/revalidation";
import type { KnowledgeBase } from "../api/types";
import { loadBases, selectBases, useBases } from "../chat/knowledgeBases";
import { openThread } from "../chat/threads";
import { Link, navigate } from "../routing/router";
import { ConnectionNotice } from "../ui/ConnectionNotice";
import { openDialog } from "../ui/Dialog";
import { formatBytes, pluralize } from "../ui/format";
import { LoadError } from "../ui/LoadError";
import { PageHeader } from "../ui/PageHeader";
import { toastOnError } from "../ui/toasts";
import { useLoaded } from "../ui/useLoaded";
import { useTitle } from "../ui/useTitle";
import { BaseDialog } from "./BaseDialog";
import { BaseFiles } from "./BaseFiles";
import "./knowledge.css";

/** All knowledge bases, or the one with this id. */
export default function KnowledgePage({ id }: { id: string }) {
  const { data: loaded, error, reload } = useLoaded(loadBases, useRevision());
  const { items } = useBases();
  const base = items?.find((each) => each.id === id);
  useTitle(base?.name ?? "Knowledge");
  return (
    <>
      <PageHeader />
      <div className="knowledge" data-scroller>
        <div className="column">
          <ConnectionNotice />
          {id && (
            <Link to="knowledge" className="back">
              <ChevronLeft /> All knowledge
            </Link>
          )}
          <LoadError error={error} reload={reload} />
          {!id && items && <Overview bases={items} />}
          {base && <Base base={base} />}
          {id && loaded && !base && (
            <p className="empty">This knowledge base was deleted, or is not shared with you.</p>
          )}
        </div>
      </div>
    </>
  );
}

function Overview({ bases }: { bases: KnowledgeBase[] }) {
  return (
    <>
      <div className="knowledge-head">
        <div>
          <h1 className="display-title">Knowledge</h1>
          <p>Collections of files that your chats can search and cite.</p>
        </div>
        <button className="button primary" onClick={() => openDialog(<BaseDialog />)}>
          <Plus /> New knowledge base
        </button>
      </div>
      {bases.length === 0 && (
        <div className="knowledge-empty">
          <Library />
          <p>Gather a handbook, contracts or notes once, then ask about them in any chat.</p>
        </div>
      )}
      <ul className="plain-list bases">
        {bases.map((base) => (
          <li key={base.id}>
            <Link to={`knowledge/${base.id}`}>
              <strong className="clipped">{base.name}</strong>
              <span className="description">{base.description}</span>
              <Facts base={base} />
            </Link>
          </li>
        ))}
      </ul>
    </>
  );
}

function Facts({ base }: { base: KnowledgeBase }) {
  const { groups = [] } = useBases();
  const names = groups.filter(({ id }) => base.group_ids.includes(id)).map(({ name }) => name);
  const facts = [
    pluralize(base.file_count, "file"),
    base.size && formatBytes(base.size),
    base.reading_count && `${base.reading_count} being read`,
    base.failed_count && `${base.failed_count} unreadable`,
  ];
  return (
    <span className="hint facts">
      <span>{facts.filter(Boolean).join(" · ")}</span>
      {(base.group_ids.length > 0 || !base.can_edit) && (
        <span className="clipped">
          <Users /> {base.can_edit ? names.join(", ") || "Shared" : `From ${base.owner}`}
        </span>
      )}
    </span>
  );
}

function Base({ base }: { base: KnowledgeBase }) {
  function ask() {
    navigate("");
    const thread = openThread();
    if (thread) toastOnError(selectBases(thread, [base.id]));
  }
  return (
    <>
      <div className="knowledge-head">
        <div>
          <h1 className="display-title">{base.name}</h1>
          {base.description && <p>{base.description}</p>}
          <Facts base={base} />
        </div>
        <div className="buttons">
          {base.can_edit && (
            <button className="button" onClick={() => openDialog(<BaseDialog base={base} />)}>
              <Settings2 /> Edit and share
            </button>
          )}
          <button className="button primary" onClick={ask}>
            <MessageCircle /> Start a chat
          </button>
        </div>
      </div>
      <BaseFiles base={base} />
    </>
  );
}
