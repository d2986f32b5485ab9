import { backendOf } from "../chat/backends";
import { isActive, openThread } from "../chat/threads";
import { answerOf } from "../markdown/sections";
import { navigate } from "../routing/router";
import { copyText } from "../ui/clipboard";
import { showDialog, useDialogs } from "../ui/Dialog";
import { focusComposer } from "../ui/focus";
import { isComposing } from "../ui/keys";
import { toggleSidebar, useLayout } from "../ui/layout";
import { toast, toastOnError } from "../ui/toasts";

interface Shortcut {
  label: string;
  /** "Mod" is Command on Apple's keyboards and Control elsewhere. */
  keys: string;
  run: () => void;
}

const SHORTCUTS: Shortcut[] = [
  { label: "New chat", keys: "Mod+Shift+O", run: () => navigate("") },
  { label: "Search chats", keys: "Mod+K", run: showSearch },
  { label: "Show or hide the sidebar", keys: "Mod+Shift+S", run: toggleSidebar },
  { label: "Go to the message box", keys: "Shift+Escape", run: focusComposer },
  { label: "Stop the reply", keys: "Escape", run: escape },
  { label: "Copy the last reply", keys: "Mod+Shift+C", run: () => toastOnError(copyLastReply()) },
  { label: "Settings", keys: "Mod+,", run: showSettings },
  { label: "Show shortcuts", keys: "Mod+/", run: showShortcuts },
];

export function showSearch(): void {
  showDialog(import("../conversations/SearchDialog"), {});
}

export function showSettings(): void {
  showDialog(import("../settings/SettingsDialog"), {});
}

export function showShortcuts(): void {
  showDialog(import("./ShortcutsDialog"), { shortcuts: SHORTCUTS });
}

export function runShortcut(event: KeyboardEvent): void {
  if (event.defaultPrevented || event.altKey || isComposing(event)) return;
  if (useDialogs.getState().stack.length > 0) return;
  // Many layouts need Shift to type "/" at all.
  const shift = event.shiftKey && event.key !== "/";
  const pressed = `${event.ctrlKey || event.metaKey ? "mod+" : ""}${shift ? "shift+" : ""}${event.key}`;
  const shortcut = SHORTCUTS.find(({ keys }) => keys.toLowerCase() === pressed.toLowerCase());
  if (!shortcut) return;
  event.preventDefault();
  shortcut.run();
}

function escape(): void {
  const { narrow, sidebarOpen } = useLayout.getState();
  const thread = openThread();
  const reply = thread?.messages.find(isActive);
  if (narrow && sidebarOpen) toggleSidebar();
  else if (thread && reply) toastOnError(backendOf(thread.kind).stop(thread, reply));
}

async function copyLastReply(): Promise<void> {
  const reply = openThread()?.messages.findLast(
    ({ role, content }) => role === "assistant" && content,
  );
  if (reply && (await copyText(answerOf(reply.content)))) toast("Copied the last reply.");
}
