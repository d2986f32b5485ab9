/** What becomes of a deleted chat or project on this page, and of what was being written in it. */
import { api } from "../api/client";
import { ofChat } from "../api/params";
import { discardAttachments, moveAttachments } from "../files/attachments";
import { navigate } from "../routing/router";
import { purgeUnsaved, writeUnsaved } from "../storage/unsaved";
import { editsOf, messageFormName, valueOf } from "../ui/edits";
import { toast } from "../ui/toasts";
import { dropConversation, useConversations } from "./conversations";
import { draftKey, draftText, joinParagraphs, moveDraft, newDraftKey } from "./drafts";
import { dropThread, isOpenSaved, openThread, threadById } from "./threads";

/** The chat that this tab is deleting. Its event may come before the answer. */
let deleting = "";

export async function deleteConversation(id: string): Promise<void> {
  deleting = id;
  try {
    await api.DELETE("/api/conversations/{conversation_id}", ofChat(id));
    discardChat(id);
  } finally {
    deleting = "";
  }
}

/** Takes a deleted conversation off the screen, and out of the browser's storage. */
export function discardChat(id: string): void {
  const key = `saved:${id}`;
  if (isOpenSaved(id) && id !== deleting) {
    moveAttachments(key, newDraftKey());
    const edits = threadById(id)?.messages.map((message) =>
      valueOf(editsOf(messageFormName(message, "edit")), "text", ""),
    );
    const typed = joinParagraphs(...(edits ?? []), draftText(key));
    if (typed) {
      // Shown and not stored: it is theirs to send, though they asked for the chat to go.
      writeUnsaved(
        `draft:${newDraftKey()}`,
        joinParagraphs(draftText(newDraftKey()), typed),
        false,
      );
      toast("That chat was deleted. What you were typing is in the message box.");
    }
  }
  if (isOpenSaved(id)) navigate("", { replace: true });
  dropConversation(id);
  if (threadById(id)?.kind === "saved") dropThread(id);
  discardAttachments(key);
  purgeUnsaved(id);
}

/** Leaves a project's page if the project has gone, and takes the draft along. */
export function leaveDeletedProject(): void {
  const thread = openThread();
  if (thread?.kind !== "new" || !thread.projectId) return;
  if (useConversations.getState().projects.some(({ id }) => id === thread.projectId)) return;
  moveDraft(draftKey(thread), newDraftKey());
  navigate("", { replace: true });
}
