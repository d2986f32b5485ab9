/**
 * Messages that the server has not acknowledged. Each is stored in the browser and sent again, in
 * order and under the same id, until it is stored or refused; a refused one returns to its draft.
 */
import { create } from "zustand";
import { api, data, hasCode } from "../api/client";
import { newId } from "../api/ids";
import { ofChat } from "../api/params";
import type { ReplySettings, StoredFile } from "../api/types";
import { confirmRedaction } from "../moderation/redaction";
import { store, stored, storedKeys, userKey } from "../storage/local";
import { errorMessage, toast, toastOnError } from "../ui/toasts";
import {
  dropConversation,
  loadProjects,
  putConversations,
  useConversations,
} from "./conversations";
import { discardChat, leaveDeletedProject } from "./deletion";
import { draftKey, moveDraft, newDraftKey, returnToDraft } from "./drafts";
import { selectedBaseIds } from "./knowledgeBases";
import { appendMessages, loadThread } from "./loading";
import { clearNewChatOptions, saveNewChatOptions } from "./newChatOptions";
import { openThread, threadById, type Thread } from "./threads";
import { timeZone } from "./timeZone";

export interface PendingMessage {
  id: string;
  threadId: string;
  /** The reply that it was typed under, or an earlier message, which stands for its own reply. */
  parentId?: string | null;
  content: string;
  files?: StoredFile[];
  /** Of a new chat. */
  baseIds?: string[];
  draftKey: string;
  /** Present when the conversation has to be made first. */
  create?: { project_id: string | null; settings: ReplySettings };
  postedAt: number;
}

const RETRY_MS = 1000;
const CHAT_DELETED =
  "That chat was deleted before your message arrived. Send it to start a new one.";
const PROJECT_DELETED =
  "That project was deleted before your message arrived. Send it without one.";

export const useOutbox = create<{ pending: PendingMessage[] }>(() => ({ pending: [] }));

let delivering = false;
/** The message that has passed `confirmRedaction`, so that sending it again asks nothing. */
let confirmedId = "";

export function enqueue(thread: Thread, content: string, files: StoredFile[] = []): void {
  const earlier = useOutbox.getState().pending.filter(({ threadId }) => threadId === thread.id);
  const message: PendingMessage = {
    id: newId(),
    threadId: thread.id,
    parentId: (earlier.at(-1) ?? thread.messages.at(-1))?.id ?? null,
    content,
    files,
    baseIds: thread.kind === "new" ? selectedBaseIds(thread.id) : [],
    draftKey: draftKey(thread),
    create:
      thread.kind === "new"
        ? { project_id: thread.projectId, settings: thread.settings }
        : undefined,
    postedAt: Date.now(),
  };
  save(message);
  useOutbox.setState(({ pending }) => ({ pending: [...pending, message] }));
  toastOnError(deliverAll());
}

function save(message: PendingMessage): void {
  store(userKey(`outbox:${message.id}`), JSON.stringify(message));
}

/** Has the messages that would follow `from` follow `to` instead. */
export function reparent(from: string, to: PendingMessage["parentId"]): void {
  const pending = useOutbox.getState().pending.map((message) => {
    if (message.parentId !== from) return message;
    const changed = { ...message, parentId: to };
    save(changed);
    return changed;
  });
  useOutbox.setState({ pending });
}

/** Takes up what an earlier visit left unsent. */
export function resumeOutbox(): void {
  const pending = storedKeys(userKey("outbox:")).map(
    (key) => JSON.parse(stored(key) ?? "") as PendingMessage,
  );
  useOutbox.setState({ pending: pending.sort((a, b) => a.postedAt - b.postedAt) });
  toastOnError(deliverAll());
}

async function deliverAll(): Promise<void> {
  const [message] = useOutbox.getState().pending;
  if (delivering || !message) return;
  delivering = true;
  try {
    await deliver(message);
    remove(message);
  } catch (error) {
    if (hasCode(error, "unauthenticated")) return;
    if (hasCode(error, "unreachable")) await new Promise((retry) => setTimeout(retry, RETRY_MS));
    else await handleRefusal(message, error);
  } finally {
    delivering = false;
  }
  return deliverAll();
}

async function deliver({
  id,
  threadId,
  parentId,
  content,
  files = [],
  baseIds = [],
  create,
}: PendingMessage): Promise<void> {
  if (confirmedId !== id) await confirmRedaction(content);
  confirmedId = id;
  if (create)
    putConversations(
      await data(api.POST("/api/conversations", { body: { id: threadId, ...create } })),
    );
  const file_ids = files.map((file) => file.id);
  const body = { id, parent_id: parentId, content, file_ids, vector_store_ids: baseIds };
  const params = { path: { conversation_id: threadId } };
  const request = { params, body: { ...body, skip_lost_bases: true, time_zone: timeZone() } };
  const sent = await data(api.POST("/api/conversations/{conversation_id}/messages", request));
  const thread = threadById(threadId);
  // What was typed while the first message travelled belongs to the chat that it made.
  if (thread?.kind === "new") {
    moveDraft(draftKey(thread), draftKey({ ...thread, kind: "saved" }));
    clearNewChatOptions(draftKey(thread));
  }
  await appendMessages(threadId, sent.messages);
  reparent(id, sent.reply_id);
}

async function handleRefusal(message: PendingMessage, error: unknown): Promise<void> {
  const deleted = hasCode(error, "not_found") && (await deletionNotice(message));
  const thread = threadById(message.threadId);
  const key = deleted ? newDraftKey() : thread ? draftKey(thread) : message.draftKey;
  const refusal = deleted || errorMessage(error);
  if (deleted && message.create) leaveDeletedProject();
  else if (deleted) discardChat(message.threadId);
  returnToDraft(key, message, { refusal, tooLong: hasCode(error, "too_long") });
  if (message.create && !thread)
    saveNewChatOptions(key, { settings: message.create.settings, baseIds: message.baseIds ?? [] });
  const open = openThread();
  if (!open || draftKey(open) !== key) toast(`A message is back in its chat’s box. ${refusal}`);
  reparent(message.id, message.parentId);
  remove(message);
  if (thread?.kind !== "new") return;
  // The conversation was made for this message alone.
  dropConversation(thread.id);
  await api
    .DELETE("/api/conversations/{conversation_id}", ofChat(thread.id))
    .catch((error: unknown) => console.debug("An empty conversation may be left.", error));
}

/** Says so if the message's chat, or the project of its new chat, has been deleted. */
async function deletionNotice({ threadId, create }: PendingMessage): Promise<string | false> {
  const projectId = create?.project_id;
  try {
    if (!create) await loadThread(threadId);
    else if (projectId) await loadProjects();
  } catch (error) {
    return hasCode(error, "not_found") && CHAT_DELETED;
  }
  const { projects } = useConversations.getState();
  return !!projectId && !projects.some(({ id }) => id === projectId) && PROJECT_DELETED;
}

function remove({ id }: PendingMessage): void {
  store(userKey(`outbox:${id}`), "");
  useOutbox.setState(({ pending }) => ({
    pending: pending.filter((message) => message.id !== id),
  }));
}
