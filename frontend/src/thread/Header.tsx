import {
  ChevronDown,
  Download,
  Ellipsis,
  Folder,
  MessageCircleDashed,
  PanelLeft,
  Share,
  SquarePen,
} from "lucide-react";
import { address } from "../api/address";
import type { Summary } from "../api/types";
import { backendOf } from "../chat/backend";
import { shortName, useModels } from "../chat/models";
import type { Thread } from "../chat/threads";
import { conversationActions } from "../library/actions";
import { titleOf, useLibrary } from "../library/conversations";
import { showDialog } from "../shell/dialogs";
import { toggleSidebar, useLayout } from "../shell/layout";
import { Link, navigate } from "../shell/router";
import { IconButton } from "../ui/IconButton";
import { Menu, type MenuItem } from "../ui/Menu";
import { attempt } from "../ui/toasts";

export function Header({ thread, summary }: { thread?: Thread; summary?: Summary }) {
  const { narrow, sidebarOpen } = useLayout();
  const project = useLibrary(({ projects }) =>
    projects.find(({ id }) => id === summary?.project_id),
  );
  const temporary = thread?.kind === "temporary";
  return (
    <header className="header">
      {(narrow || !sidebarOpen) && (
        <IconButton
          id="open-sidebar"
          icon={PanelLeft}
          label="Open sidebar"
          onClick={toggleSidebar}
        />
      )}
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
          {!narrow && (
            <button
              className="button quiet"
              onClick={() => showDialog("ShareDialog", { conversation: summary })}
            >
              <Share /> Share
            </button>
          )}
          <Menu label="Chat options" items={() => chatActions(summary)}>
            <Ellipsis />
          </Menu>
        </>
      ) : (
        thread && (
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
    </header>
  );
}

function chatActions(summary: Summary): MenuItem[] {
  const exporter = (label: string, format: string): MenuItem => ({
    label,
    icon: Download,
    run() {
      const href = address(`api/conversations/${summary.id}/export?format=${format}`);
      Object.assign(document.createElement("a"), { href, download: "" }).click();
    },
  });
  const exporters = [
    exporter("Export as Markdown", "markdown"),
    exporter("Export as JSON", "json"),
  ];
  return conversationActions(summary).toSpliced(-2, 0, ...exporters);
}

function ModelMenu({ thread }: { thread: Thread }) {
  const { models, preferences } = useModels();
  const current = thread.settings.model ?? preferences?.model ?? models[0]?.id;
  if (!current) return null;
  const items = () =>
    models.map(({ id }) => ({
      label: id,
      checked: id === current,
      run: () =>
        attempt(backendOf(thread.kind).configure(thread, { ...thread.settings, model: id })),
    }));
  return (
    <Menu label={`Model: ${shortName(current)}`} className="button quiet model" items={items}>
      <span className="clipped">{shortName(current)}</span>
      <ChevronDown />
    </Menu>
  );
}
