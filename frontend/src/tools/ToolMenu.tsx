import { Ban, Sparkles, Wrench, X } from "lucide-react";
import { backendOf } from "../chat/backends";
import type { Thread } from "../chat/threads";
import { refocusComposer } from "../ui/focus";
import { Menu } from "../ui/Menu";
import { toastOnError } from "../ui/toasts";
import { displayOf, loadTools, useTools } from "./available";
import "./tools.css";

const AUTOMATIC = { name: "auto", title: "Automatic", summary: "The model chooses, or uses none" };
const NONE = { name: "none", title: "No tools", summary: "Not even to check sums" };

/** Chooses the tool that this chat's replies use, until it is taken off again. */
export function ToolMenu({ thread }: { thread: Thread }) {
  const tools = useTools(({ items }) => items);
  const name = thread.settings.tool;
  const choices = [...tools, AUTOMATIC, NONE].map((tool) => ({
    ...tool,
    icon: tool === AUTOMATIC ? Sparkles : tool === NONE ? Ban : displayOf(tool).icon,
  }));

  function choose(tool: string | null) {
    const settings = { ...thread.settings, tool };
    toastOnError(backendOf(thread.kind).configure(thread, settings).then(refocusComposer));
  }

  if (!name && tools.length === 0) return null;
  const chosen = choices.find((tool) => tool.name === name);
  const Icon = chosen?.icon ?? Wrench;
  const title = chosen?.title ?? name;
  return (
    <div className={name ? "tool-choice chosen" : "tool-choice"}>
      <Menu
        label={name ? `Tools: ${title}` : "Tools"}
        className={name ? "tool-name" : "icon-button"}
        onOpen={() => toastOnError(loadTools())}
        items={() =>
          choices.map((tool) => ({
            label: tool.title,
            hint: tool.summary,
            icon: tool.icon,
            checked: tool.name === name,
            run: () => choose(tool.name === name ? null : tool.name),
          }))
        }
      >
        <Icon />
        {name && <span className="clipped">{title}</span>}
      </Menu>
      {name && (
        <button
          type="button"
          aria-label={name === NONE.name ? "Allow tools" : `Stop using ${title}`}
          onClick={() => choose(null)}
        >
          <X />
        </button>
      )}
    </div>
  );
}
