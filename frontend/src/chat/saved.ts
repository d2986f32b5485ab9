/** Threads that the server stores. */
import { api, data, hasCode } from "../api/client";
import { newId } from "../api/ids";
import { ofChat, ofMessage } from "../api/params";
import type { Feedback, Message, ReplySettings } from "../api/types";
import { confirmRedaction } from "../moderation/redaction";
import { toastOnError } from "../ui/toasts";
import type { Backend } from "./backend";
import { changeConversation } from "./conversations";
import { selectedBaseIds } from "./knowledgeBases";
import { appendMessages, loadThread, removeExchange, switchBranch } from "./loading";
import { enqueue, reparent } from "./outbox";
import { changeMessage, changeThread, isActive, reconcile, type Thread } from "./threads";
import { timeZone } from "./timeZone";

/** By reply, the id of a new version that was asked for and not confirmed. Asking again reuses it. */
const regenerations = new Map<string, string>();

async function update(call: Promise<{ data?: Message }>): Promise<void> {
  const message = await data(call);
  changeMessage(message.id, (shown) => reconcile(message, shown));
}

async function another(thread: Thread, reply: Message, how: "regenerate" | "read-all") {
  const asked = `${how}:${reply.id}`;
  const id = regenerations.get(asked) ?? newId();
  regenerations.set(asked, id);
  const request = { ...ofMessage(reply.id), body: { id, time_zone: timeZone() } };
  const made = await data(api.POST(`/api/messages/{message_id}/${how}`, request));
  await appendMessages(thread.id, [made]);
  regenerations.delete(asked);
}

export const saved: Backend = {
  send: enqueue,
  async edit(thread, { parent_id, files }, content, id) {
    await confirmRedaction(content);
    const file_ids = files.filter(({ status }) => status !== "failed").map((file) => file.id);
    const request = {
      ...ofChat(thread.id),
      body: { id, parent_id, content, file_ids, time_zone: timeZone() },
    };
    const sent = await data(api.POST("/api/conversations/{conversation_id}/messages", request));
    await appendMessages(thread.id, sent.messages);
  },
  regenerate: (thread, reply) => another(thread, reply, "regenerate"),
  readAll: (thread, reply) => another(thread, reply, "read-all"),
  resume: (_, reply) =>
    update(api.POST("/api/messages/{message_id}/continue", ofMessage(reply.id))),
  stop: (_, reply) => update(api.POST("/api/messages/{message_id}/stop", ofMessage(reply.id))),
  async withdraw(thread, message) {
    await api.DELETE("/api/messages/{message_id}", ofMessage(message.id));
    const reply = thread.messages.find(({ parent_id }) => parent_id === message.id);
    if (reply) reparent(reply.id, message.parent_id);
    removeExchange(thread.id, message);
    toastOnError(loadThread(thread.id));
  },
  switchTo: (thread, messageId) => switchBranch(thread.id, messageId),
  async configure(thread, wanted, expected) {
    // The server takes a part, though its schema has one type for asking and answering.
    const settings = Object.fromEntries(
      Object.entries(wanted).filter(
        ([name, value]) => value !== thread.settings[name as keyof ReplySettings],
      ),
    ) as ReplySettings;
    if (thread.kind === "saved") await changeOrReload(thread.id, { settings, expected });
    changeThread(thread.id, (now) => ({ settings: { ...now.settings, ...settings } }));
  },
};

/** Changes a chat. If it is not as the change expects, it is loaded, to show how it is. */
export async function changeOrReload(...[id, change]: Parameters<typeof changeConversation>) {
  try {
    await changeConversation(id, change);
  } catch (error) {
    if (hasCode(error, "stale")) await loadThread(id);
    throw error;
  }
}

export function poll(reply: Message): Promise<void> {
  return update(api.GET("/api/messages/{message_id}", ofMessage(reply.id)));
}

export function rate(reply: Message, feedback: Feedback | null): Promise<void> {
  const path = "/api/messages/{message_id}/feedback";
  const target = ofMessage(reply.id);
  return update(feedback ? api.PUT(path, { ...target, body: feedback }) : api.DELETE(path, target));
}

/** Has the engine read the conversation and a draft's files, so that the reply starts sooner. */
export function warm(thread: Thread, file_ids: string[] = []): void {
  const { id, kind, messages, projectId, settings } = thread;
  const temporary = kind === "temporary";
  // What a temporary chat has said is only here.
  if (messages.some(isActive) || (temporary && messages.length > 0)) return;
  const cold = (error: unknown) => console.debug("The next reply will start cold.", error);
  if (file_ids.length > 0) {
    const chat =
      kind === "saved"
        ? { conversation_id: id }
        : { ...settings, project_id: projectId, vector_store_ids: selectedBaseIds(id), temporary };
    api
      .POST("/api/drafts/warm", { body: { ...chat, file_ids, time_zone: timeZone() } })
      .catch(cold);
  } else if (kind === "saved") {
    api.POST("/api/conversations/{conversation_id}/warm", ofChat(id)).catch(cold);
  }
}
