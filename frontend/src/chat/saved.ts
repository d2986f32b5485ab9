/** Threads that the server stores. */
import { api, data, hasCode } from "../api/client";
import { newId } from "../api/ids";
import { ofChat, ofMessage } from "../api/params";
import type { Feedback, Message, ReplySettings } from "../api/types";
import { confirmRedaction } from "../moderation/redaction";
import { toastOnError } from "../ui/toasts";
import type { Backend } from "./backend";
import { changeConversation } from "./conversations";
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
  async regenerate(thread, reply) {
    const id = regenerations.get(reply.id) ?? newId();
    regenerations.set(reply.id, id);
    const request = { ...ofMessage(reply.id), body: { id, time_zone: timeZone() } };
    const made = await data(api.POST("/api/messages/{message_id}/regenerate", request));
    await appendMessages(thread.id, [made]);
    regenerations.delete(reply.id);
  },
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

/** Has the engine read the conversation now, so that the next reply starts sooner. */
export function warm(thread: Thread): void {
  if (thread.kind !== "saved" || thread.messages.some(isActive)) return;
  api
    .POST("/api/conversations/{conversation_id}/warm", ofChat(thread.id))
    .catch((error: unknown) => console.debug("The next reply will start cold.", error));
}
