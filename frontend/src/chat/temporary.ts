/** A temporary chat's tree of messages exists only here, in the tab's memory. */
import { newId } from "../api/ids";
import type { Message, StoredFile } from "../api/types";
import { discardAttachments } from "../files/attachments";
import { deleteIfUnsent, withoutFile } from "../files/stored";
import { confirmTemporary } from "../moderation/redaction";
import { purgeUnsaved } from "../storage/unsaved";
import { errorMessage } from "../ui/toasts";
import type { Backend } from "./backend";
import { draftKey, returnToDraft } from "./drafts";
import {
  changeMessage,
  changeThread,
  isActive,
  openThread,
  threadById,
  type Thread,
} from "./threads";

/** By thread, in the order written. The thread's own copies of its branch are the newer ones. */
const trees = new Map<string, Map<string, Message>>();

/** By reply, the files of which it is to read all. */
export const filesToReadAll = new Map<string, string[]>();

/** Its files are all that the server keeps of it. */
export function discardTemporary(thread: Thread): void {
  if (thread.kind !== "temporary") return;
  const files = [...(trees.get(thread.id)?.values() ?? [])].flatMap((message) => message.files);
  new Map(files.map((file) => [file.id, file])).forEach(deleteIfUnsent);
  discardAttachments(draftKey(thread));
  purgeUnsaved("form:temporary:");
  trees.delete(thread.id);
}

addEventListener("pagehide", ({ persisted }) => {
  const thread = openThread();
  if (thread && !persisted) discardTemporary(thread);
});

const UNCITED = { citations: [], citations_pending: false, passages_read: [] };

/** Its citations come after a reply has ended, when another version may be on screen. */
export function setCitations(id: string, cited: Partial<Message>): void {
  const ifAwaited = (reply: Message) => (reply.citations_pending ? cited : {});
  changeMessage(id, ifAwaited);
  for (const tree of trees.values()) {
    const reply = tree.get(id);
    if (reply) tree.set(id, { ...reply, ...ifAwaited(reply) });
  }
}

/** They were to come on a socket that has closed. */
export function abandonCitations(): void {
  for (const tree of trees.values())
    for (const id of tree.keys()) setCitations(id, { citations_pending: false });
}

function newMessage(role: Message["role"], parent_id: string | null, content = ""): Message {
  return {
    id: newId(),
    conversation_id: null,
    parent_id,
    role,
    content,
    status: role === "user" ? "complete" : "queued",
    files: [],
    removed_files: 0,
    ...UNCITED,
    tool_calls: [],
    trace: null,
    model: "",
    error: "",
    finish_reason: null,
    waiting: null,
    moderation: null,
    sibling_ids: [],
    feedback: null,
    created_at: new Date().toISOString(),
  };
}

/** Lets `change` alter the tree and name a message, then shows the newest branch through it. */
function updateTree({ id }: Thread, change: (tree: Map<string, Message>) => string): Promise<void> {
  const tree = trees.get(id) ?? new Map<string, Message>();
  trees.set(id, tree);
  for (const message of threadById(id)?.messages ?? []) tree.set(message.id, message);
  let leaf = tree.get(change(tree));

  const childrenOf = (parent: string | null) =>
    [...tree.values()].filter(({ parent_id }) => parent_id === parent);
  for (let next = leaf; next; next = childrenOf(next.id).at(-1)) leaf = next;
  const messages: Message[] = [];
  for (let message = leaf; message; message = tree.get(message.parent_id ?? "")) {
    messages.unshift({ ...message, sibling_ids: childrenOf(message.parent_id).map((m) => m.id) });
  }
  changeThread(id, () => ({ messages }));
  return Promise.resolve();
}

export async function removeTemporaryFile(file: StoredFile): Promise<void> {
  const thread = openThread();
  if (!thread) return;
  await updateTree(thread, (tree) => {
    for (const [id, message] of tree) tree.set(id, withoutFile(message, file.id));
    return thread.messages.at(-1)?.id ?? "";
  });
  deleteIfUnsent(file);
}

function ask(
  thread: Thread,
  parentId: string | null,
  content: string,
  files: StoredFile[],
): Promise<void> {
  const message = { ...newMessage("user", parentId, content), files };
  const reply = newMessage("assistant", message.id);
  return updateTree(thread, (tree) => {
    tree.set(message.id, message).set(reply.id, reply);
    return reply.id;
  });
}

/** Keeps messages in order while one waits for its author's answer. */
let sending = Promise.resolve();

async function append(thread: Thread, content: string, files: StoredFile[]): Promise<void> {
  try {
    await confirmTemporary(content);
  } catch (error) {
    return returnToDraft(draftKey(thread), { content, files }, { refusal: errorMessage(error) });
  }
  const now = openThread();
  if (now?.id === thread.id) await ask(now, now.messages.at(-1)?.id ?? null, content, files);
  else files.forEach(deleteIfUnsent);
}

function another(thread: Thread, { parent_id }: Message, readAll: string[]): Promise<void> {
  return updateTree(thread, (tree) => {
    const reply = newMessage("assistant", parent_id);
    tree.set(reply.id, reply);
    if (readAll.length > 0) filesToReadAll.set(reply.id, readAll);
    return reply.id;
  });
}

function setStatus({ id }: Message, status: Message["status"]): Promise<void> {
  changeMessage(id, () => ({ status, error: "", finish_reason: null, waiting: null, ...UNCITED }));
  return Promise.resolve();
}

/** These only change the thread. `LiveSync` then starts and stops replies to match it. */
export const temporary: Backend = {
  send(thread, content, files = []) {
    sending = sending.then(() => append(thread, content, files));
  },
  async edit(thread, message, content) {
    await confirmTemporary(content);
    await ask(thread, message.parent_id, content, message.files);
  },
  regenerate: (thread, reply) => another(thread, reply, []),
  readAll(thread, reply) {
    const unread = reply.trace?.coverage.filter((file) => file.has_more) ?? [];
    return another(
      thread,
      reply,
      unread.map((file) => file.file_id),
    );
  },
  resume: (_, reply) => setStatus(reply, "queued"),
  stop: (_, reply) => setStatus(reply, "stopped"),
  withdraw: (thread, message) =>
    updateTree(thread, (tree) => {
      const reply = [...tree.values()].find(({ parent_id }) => parent_id === message.id);
      if (!reply || !isActive(reply)) return message.id;
      tree.delete(message.id);
      tree.delete(reply.id);
      for (const next of tree.values()) {
        if (next.parent_id === reply.id)
          tree.set(next.id, { ...next, parent_id: message.parent_id });
      }
      return message.parent_id ?? "";
    }),
  switchTo: (thread, messageId) => updateTree(thread, () => messageId),
  configure: ({ id }, settings) => Promise.resolve(changeThread(id, () => ({ settings }))),
};

/** Moves a last message that was refused back to the composer, unless it began a branch. */
export function returnRefused(replyId: string, reason: string): boolean {
  const thread = openThread();
  const [message, reply] = thread?.messages.slice(-2) ?? [];
  if (thread?.kind !== "temporary" || !message || reply?.id !== replyId) return false;
  if (reply.content || reply.sibling_ids.length > 1 || message.sibling_ids.length > 1) return false;
  void temporary.withdraw(thread, message);
  returnToDraft(draftKey(thread), message, { refusal: reason, tooLong: true });
  return true;
}
