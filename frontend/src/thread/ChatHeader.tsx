import {
  ChevronDown,
  Download,
  Ellipsis,
  Folder,
  MessageCircleDashed,
  Share,
  SquarePen,
} from "lucide-react";
import { useEffect } from "react";
import { useSession } from "../api/client";
import type { Summary } from "../api/types";
import { appUrl } from "../api/url";
import { backendOf } from "../chat/backends";
import { titleOf, useConversations } from "../chat/conversations";
import { modelOf, refreshModels, shortName, useModels } from "../chat/models";
import type { Thread } from "../chat/threads";
import { conversationActions } from "../conversations/actions";
import { Link, navigate } from "../routing/router";
import { showDialog } from "../ui/Dialog";
import { IconButton } from "../ui/IconButton";
import { useLayout } from "../ui/layout";
import { Menu, type MenuItem } from "../ui/Menu";
import { PageHeader } from "../ui/PageHeader";
import { toastOnError } from "../ui/toasts";

export function ChatHeader({ thread, summary }: { thread?: Thread; summary?: Summary }) {
  const { narrow, sidebarOpen } = useLayout();
  const project = useConversations(({ projects }) =>
    projects.find(({ id }) => id === summary?.project_id),
  );
  const features = useSession((session) => session.features);
  const temporary = thread?.kind === "temporary";
  return (
    <PageHeader>
      {thread && <ModelMenu thread={thread} />}
      {project && !narrow && (
        <Link to={`project/${project.id}`} className="button quiet project-link">
          <Folder /> <span className="clipped">{project.name}</span>
        </Link>
      )}
      <span className="spacer" />
      {summary ? (
        <>
          <h1 className="offscreen">{titleOf(summary)}</h1>
          {(narrow || !sidebarOpen) && (
            <IconButton icon={SquarePen} label="New chat" onClick={() => navigate("")} />
          )}
          {!narrow && features.sharing && (
            <button
              className="button quiet"
              onClick={() =>
                showDialog(import("../sharing/ShareDialog"), { conversation: summary })
              }
            >
              <Share /> Share
            </button>
          )}
          <Menu label="Chat options" items={() => chatActions(summary)}>
            <Ellipsis />
          </Menu>
        </>
      ) : (
        thread &&
        features.temporary_chats && (
          <button
            className="button quiet"
            aria-label="Temporary chat"
            aria-pressed={temporary}
            onClick={() => navigate(temporary ? "" : "temporary")}
          >
            <MessageCircleDashed /> {!narrow && "Temporary"}
          </button>
        )
      )}
    </PageHeader>
  );
}

function chatActions(summary: Summary): MenuItem[] {
  const exporter = (label: string, format: string): MenuItem => ({
    label,
    icon: Download,
    run() {
      const href = appUrl(`api/conversations/${summary.id}/export?format=${format}`);
      Object.assign(document.createElement("a"), { href, download: "" }).click();
    },
  });
  const exporters = [
    exporter("Export as Markdown", "markdown"),
    exporter("Export as JSON", "json"),
  ];
  return conversationActions(summary).toSpliced(-2, 0, ...exporters);
}

const EXTERNAL = "External provider: messages are sent outside Hearth";
const QUICK = "Quick: much faster, and more often wrong";

function ModelMenu({ thread }: { thread: Thread }) {
  const { models, preferences } = useModels();
  const model = modelOf(thread, { models, preferences });
  // These are the signs that the list may have changed.
  const replaced = thread.messages.findLast(({ trace }) => trace?.instead_of && !trace.stand_in);
  const sent = thread.kind === "temporary" ? thread.messages.length : 0;
  useEffect(() => {
    if (useModels.getState().models.length) refreshModels();
  }, [thread.id, replaced?.id, sent]);
  useEffect(() => {
    addEventListener("focus", refreshModels);
    return () => removeEventListener("focus", refreshModels);
  }, []);
  if (!model) return null;
  const current = model.id;
  const items = () =>
    models.map(({ id, foreign, quick }) => ({
      label: id,
      hint: foreign ? EXTERNAL : quick ? QUICK : undefined,
      checked: id === current,
      run: () =>
        toastOnError(backendOf(thread.kind).configure(thread, { ...thread.settings, model: id })),
    }));
  return (
    <Menu
      label={`Model: ${shortName(current)}${model.foreign ? ", external provider" : ""}`}
      className="button quiet model"
      items={items}
      onOpen={refreshModels}
    >
      <span className="clipped">{shortName(current)}</span>{" "}
      {model.foreign && <span className="tag">External provider</span>}
      <ChevronDown />
    </Menu>
  );
}
