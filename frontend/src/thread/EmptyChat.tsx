/** What surrounds the composer before a chat has any message. */
import { Code, Folder, Lightbulb, ListChecks, MessageCircleDashed, PenLine } from "lucide-react";
import { useCallback } from "react";
import { fetchAll, newestFirst, putConversations, useConversations } from "../chat/conversations";
import { draftKey, setDraft, useDraft } from "../chat/drafts";
import type { Thread } from "../chat/threads";
import { ConversationEntry } from "../conversations/ConversationEntry";
import { showDialog } from "../ui/Dialog";
import { focusComposer } from "../ui/focus";
import { formatDate } from "../ui/format";
import { Logo } from "../ui/Logo";
import { useLoaded } from "../ui/useLoaded";

const STARTERS = [
  { label: "Write", icon: PenLine, text: "Help me write " },
  { label: "Explain", icon: Lightbulb, text: "Explain in plain words " },
  { label: "Code", icon: Code, text: "Write a function that " },
  { label: "Plan", icon: ListChecks, text: "Make a step-by-step plan for " },
];

function useProject({ projectId }: Thread) {
  return useConversations(({ projects }) => projects.find(({ id }) => id === projectId));
}

export function Greeting({ thread }: { thread: Thread }) {
  const project = useProject(thread);
  if (thread.kind === "temporary") {
    return (
      <div className="greeting">
        <MessageCircleDashed />
        <h1 className="display-title">Temporary chat</h1>
        <p>Nothing is saved and no memory is used. It ends when you leave or reload.</p>
      </div>
    );
  }
  if (project) {
    return (
      <div className="greeting">
        <Folder />
        <h1 className="display-title">{project.name}</h1>
        <p>{project.instructions || "Add instructions, and every chat here will follow them."}</p>
        <button
          className="button"
          onClick={() => showDialog(import("../conversations/ProjectDialog"), { project })}
        >
          Edit project
        </button>
      </div>
    );
  }
  return (
    <div className="greeting">
      <Logo size={40} />
      <h1 className="display-title">What’s on your mind?</h1>
    </div>
  );
}

export function Starters({ thread }: { thread: Thread }) {
  const key = draftKey(thread);
  const { text: typed } = useDraft(key);
  if (thread.projectId) return <ProjectChats projectId={thread.projectId} />;
  return (
    <div className="below">
      <div className="starters" inert={typed !== ""}>
        {STARTERS.map(({ label, icon: Icon, text }) => (
          <button
            key={label}
            className="button"
            onClick={() => {
              setDraft(key, { text });
              focusComposer();
            }}
          >
            <Icon /> {label}
          </button>
        ))}
      </div>
    </div>
  );
}

function ProjectChats({ projectId }: { projectId: string }) {
  const load = useCallback(
    async () => putConversations(...(await fetchAll({ project_id: projectId }))),
    [projectId],
  );
  const { error } = useLoaded(load);
  const conversations = useConversations((library) => library.conversations);
  const chats = newestFirst(conversations).filter(
    (chat) => chat.project_id === projectId && !chat.archived,
  );
  return (
    <div className="below">
      <ul className="plain-list project-chats" aria-label="Chats in this project">
        {chats.map((chat) => (
          <ConversationEntry key={chat.id} conversation={chat} note={formatDate(chat.updated_at)} />
        ))}
      </ul>
      {chats.length === 0 && (
        <p className="empty">{error ?? "Chats that you start here stay in this project."}</p>
      )}
    </div>
  );
}
