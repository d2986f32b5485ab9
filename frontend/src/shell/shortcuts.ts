import { backendOf } from "../chat/backend";
import { isActive, openThread } from "../chat/threads";
import { answerOf } from "../markdown/sections";
import { copyText } from "../ui/clipboard";
import { useDialogs } from "../ui/Dialog";
import { isComposing } from "../ui/keys";
import { attempt, toast } from "../ui/toasts";
import { showDialog } from "./dialogs";
import { hasTouchKeyboard, toggleSidebar, useLayout } from "./layout";
import { navigate } from "./router";

export interface Shortcut {
  label: string;
  /** "Mod" is Command on Apple's keyboards and Control elsewhere. */
  keys: string;
  run: () => void;
}

export const SHORTCUTS: Shortcut[] = [
  { label: "New chat", keys: "Mod+Shift+O", run: () => navigate("") },
  { label: "Search chats", keys: "Mod+K", run: () => showDialog("SearchDialog", {}) },
  { label: "Show or hide the sidebar", keys: "Mod+Shift+S", run: toggleSidebar },
  { label: "Go to the message box", keys: "Shift+Escape", run: focusComposer },
  { label: "Stop the reply", keys: "Escape", run: escape },
  { label: "Copy the last reply", keys: "Mod+Shift+C", run: () => attempt(copyLastReply()) },
  { label: "Settings", keys: "Mod+,", run: () => showDialog("SettingsDialog", {}) },
  { label: "Show shortcuts", keys: "Mod+/", run: () => showDialog("ShortcutsDialog", {}) },
];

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

export function focusComposer(): void {
  document.getElementById("composer")?.focus();
}

/** For when the focused control goes away. It does not bring up an on-screen keyboard. */
export function restFocus(): void {
  if (!hasTouchKeyboard()) focusComposer();
}

function escape(): void {
  const { narrow, sidebarOpen } = useLayout.getState();
  const thread = openThread();
  const reply = thread?.messages.find(isActive);
  if (narrow && sidebarOpen) toggleSidebar();
  else if (thread && reply) attempt(backendOf(thread.kind).stop(thread, reply));
}

async function copyLastReply(): Promise<void> {
  const reply = openThread()?.messages.findLast(
    ({ role, content }) => role === "assistant" && content,
  );
  if (reply && (await copyText(answerOf(reply.content)))) toast("Copied the last reply.");
}
