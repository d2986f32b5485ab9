/** What becomes of a deleted chat or project on this page, and of what was being written in it. */
import { api } from "../api/client";
import { discardTray, moveTray } from "../files/attachments";
import { navigate } from "../routing/router";
import { forgetKept, keep } from "../storage/unsaved";
import { aboutMessage, editsOf, valueOf } from "../ui/edits";
import { toast } from "../ui/toasts";
import { forget, useLibrary } from "./conversations";
import { draftKey, moveDraft, newDraftKey, paragraphs, textOf } from "./drafts";
import { dropThread, isOpenSaved, openThread, threadById } from "./threads";

/** The chat that this tab is deleting. Its event may come before the answer. */
let deleting = "";

export async function deleteConversation(id: string): Promise<void> {
  deleting = id;
  try {
    await api.DELETE("/api/conversations/{conversation_id}", {
      params: { path: { conversation_id: id } },
    });
    discard(id);
  } finally {
    deleting = "";
  }
}

/** Takes a deleted conversation off the screen, and out of the browser's storage. */
export function discard(id: string): void {
  const key = `saved:${id}`;
  if (isOpenSaved(id) && id !== deleting) {
    moveTray(key, newDraftKey());
    const edits = threadById(id)?.messages.map((message) =>
      valueOf(editsOf(aboutMessage(message, "edit")), "text", ""),
    );
    const typed = paragraphs(...(edits ?? []), textOf(key));
    if (typed) {
      // Shown and not stored: it is theirs to send, though they asked for the chat to go.
      keep(`draft:${newDraftKey()}`, paragraphs(textOf(newDraftKey()), typed), false);
      toast("That chat was deleted. What you were typing is in the message box.");
    }
  }
  if (isOpenSaved(id)) navigate("", { replace: true });
  forget(id);
  if (threadById(id)?.kind === "saved") dropThread(id);
  discardTray(key);
  forgetKept(id);
}

/** Leaves a project's page if the project has gone, and takes the draft along. */
export function leaveDeletedProject(): void {
  const thread = openThread();
  if (thread?.kind !== "new" || !thread.projectId) return;
  if (useLibrary.getState().projects.some(({ id }) => id === thread.projectId)) return;
  moveDraft(draftKey(thread), newDraftKey());
  navigate("", { replace: true });
}
