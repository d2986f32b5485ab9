/** Decides which thread an address shows, and loads it. */
import { create } from "zustand";
import { hasCode } from "../api/client";
import { hasFiles } from "../files/attachments";
import type { Route } from "../routing/router";
import { errorMessage, toastOnError } from "../ui/toasts";
import { draftKey, draftText } from "./drafts";
import { loadThread, revealMessage } from "./loading";
import { clearNewChatOptions, restoreNewChatOptions } from "./newChatOptions";
import { warm } from "./saved";
import { discardTemporary } from "./temporary";
import { dropThread, openThread, startThread, useThreads } from "./threads";

/** Why the open thread could not be loaded. */
export const useOpenFailure = create<{ missing: boolean; message: string } | null>(() => null);

export function openRoute({ page, id, message }: Route): void {
  const left = openThread();
  useOpenFailure.setState(null);
  // Options that were made for no draft do not carry over to the next chat.
  if (left?.kind === "new" && !draftText(draftKey(left)) && !hasFiles(draftKey(left)))
    clearNewChatOptions(draftKey(left));
  if (page === "c") {
    useThreads.setState({ openId: id });
    toastOnError(load(id, message));
  } else {
    const kind = page === "temporary" ? "temporary" : "new";
    const openId = startThread(kind, page === "project" ? id : null);
    restoreNewChatOptions(openId);
    useThreads.setState({ openId });
  }
  if (left && left.kind !== "saved") {
    discardTemporary(left);
    dropThread(left.id);
  }
}

async function load(id: string, messageId: string | null): Promise<void> {
  const stillOpen = () => useThreads.getState().openId === id;
  try {
    await loadThread(id);
  } catch (error) {
    const missing = hasCode(error, "not_found", "invalid");
    if (missing) dropThread(id);
    if (stillOpen()) useOpenFailure.setState({ missing, message: errorMessage(error) });
    return;
  }
  const thread = openThread();
  if (thread && stillOpen()) warm(thread);
  if (messageId) await revealMessage(id, messageId);
}
