/** Brings saved conversations from the server into their threads. */
import { api, data } from "../api/client";
import { ofChat } from "../api/params";
import type { Conversation, Message } from "../api/types";
import { putConversations } from "./conversations";
import { changeThread, putThread, reconcile, threadById } from "./threads";

/** Enough to fill a screen. Earlier pages come as the person scrolls. */
const PAGE = 12;

/** Counts changes to the shape of any thread, so that a fetch can tell it was overtaken. */
let revision = 0;

function fetchConversation(conversation_id: string, before?: string, limit = PAGE) {
  const params = { path: { conversation_id }, query: { before, limit } };
  return data(api.GET("/api/conversations/{conversation_id}", { params }));
}

export async function loadThread(id: string): Promise<void> {
  const started = revision;
  const conversation = await fetchConversation(id);
  return started === revision ? showConversation(conversation) : loadThread(id);
}

/** Puts the newest page in its thread, keeping the earlier messages that lead to it. */
function showConversation({ messages: page, older, settings, ...summary }: Conversation): void {
  revision++;
  putConversations(summary);
  const before = threadById(summary.id);
  const shown = before?.messages ?? [];
  const parentIndex = shown.findIndex(({ id }) => id === page[0]?.parent_id);
  const fresh = page.map((message) =>
    reconcile(
      message,
      shown.findLast(({ id }) => id === message.id),
    ),
  );
  putThread({
    id: summary.id,
    kind: "saved",
    projectId: summary.project_id,
    settings,
    messages: [...shown.slice(0, parentIndex + 1), ...fresh],
    older: before && parentIndex >= 0 ? before.older : older,
  });
}

/** Makes `added`, which the server has just stored, the end of the branch. */
export async function appendMessages(id: string, added: Message[]): Promise<void> {
  revision++;
  const shown = threadById(id)?.messages;
  const [first] = added;
  if (!shown || !first || shown.some((message) => message.id === first.id)) return;
  const parentIndex = shown.findIndex((message) => message.id === first.parent_id);
  if (parentIndex < 0 && first.parent_id) return loadThread(id);
  changeThread(id, () => ({
    kind: "saved",
    messages: [...shown.slice(0, parentIndex + 1), ...added],
  }));
}

/** Takes a message and its reply out of the branch, as the server has just done. */
export function removeExchange(id: string, message: Message): void {
  revision++;
  changeThread(id, ({ messages }) => {
    const at = messages.findIndex((shown) => shown.id === message.id);
    if (at < 0) return {};
    const moved = messages
      .slice(at + 2, at + 3)
      .map((next) => ({ ...next, parent_id: message.parent_id }));
    return { messages: messages.toSpliced(at, 3, ...moved) };
  });
}

export async function loadOlder(id: string, limit = PAGE): Promise<void> {
  const before = threadById(id)?.older;
  if (!before) return;
  const page = await fetchConversation(id, before, limit);
  changeThread(id, ({ messages, older }) =>
    older === before ? { messages: [...page.messages, ...messages], older: page.older } : {},
  );
}

export async function switchBranch(conversation_id: string, message_id: string): Promise<void> {
  const request = { ...ofChat(conversation_id), body: { message_id } };
  showConversation(await data(api.POST("/api/conversations/{conversation_id}/branch", request)));
}

/** Loads until a message is in the thread, changing branch only if it is on another. */
export async function revealMessage(id: string, messageId: string): Promise<void> {
  const found = () => threadById(id)?.messages.some((message) => message.id === messageId);
  const loadUntilFound = async () => {
    while (!found() && threadById(id)?.older) await loadOlder(id, 50);
  };
  await loadUntilFound();
  if (found()) return;
  await switchBranch(id, messageId);
  await loadUntilFound();
}
