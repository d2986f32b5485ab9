/** Threads that the server stores. */
import { api, data } from "../api/client";
import { newId } from "../api/ids";
import type { Feedback, Message } from "../api/types";
import type { Backend } from "./backend";
import { attach, loadThread, switchBranch } from "./loading";
import { post } from "./outbox";
import { changeMessage, changeThread, isActive, reconcile, type Thread } from "./threads";

const ofMessage = ({ id }: Message) => ({ params: { path: { message_id: id } } });
const ofThread = ({ id }: Thread) => ({ params: { path: { conversation_id: id } } });

async function update(call: Promise<{ data?: Message }>): Promise<void> {
  const message = await data(call);
  changeMessage(message.id, (shown) => reconcile(message, shown));
}

export const saved: Backend = {
  send: post,
  async edit(thread, { parent_id, files }, content, id) {
    const file_ids = files.filter(({ status }) => status !== "failed").map((file) => file.id);
    const request = { ...ofThread(thread), body: { id, parent_id, content, file_ids } };
    const sent = await data(api.POST("/api/conversations/{conversation_id}/messages", request));
    await attach(thread.id, sent.messages);
  },
  async regenerate(thread, reply) {
    const request = { ...ofMessage(reply), body: { id: newId() } };
    await attach(thread.id, [
      await data(api.POST("/api/messages/{message_id}/regenerate", request)),
    ]);
  },
  resume: (_, reply) => update(api.POST("/api/messages/{message_id}/continue", ofMessage(reply))),
  stop: (_, reply) => update(api.POST("/api/messages/{message_id}/stop", ofMessage(reply))),
  async withdraw(thread, message) {
    await api.DELETE("/api/messages/{message_id}", ofMessage(message));
    await loadThread(thread.id);
  },
  switchTo: (thread, messageId) => switchBranch(thread.id, messageId),
  async configure(thread, settings) {
    if (thread.kind === "saved") {
      await api.PATCH("/api/conversations/{conversation_id}", {
        ...ofThread(thread),
        body: { settings },
      });
    }
    changeThread(thread.id, () => ({ settings }));
  },
};

export function poll(reply: Message): Promise<void> {
  return update(api.GET("/api/messages/{message_id}", ofMessage(reply)));
}

export function rate(reply: Message, feedback: Feedback | null): Promise<void> {
  const path = "/api/messages/{message_id}/feedback";
  const target = ofMessage(reply);
  return update(feedback ? api.PUT(path, { ...target, body: feedback }) : api.DELETE(path, target));
}

/** Has the engine read the conversation now, so that the next reply starts sooner. */
export function warm(thread: Thread): void {
  if (thread.kind !== "saved" || thread.messages.some(isActive)) return;
  api
    .POST("/api/conversations/{conversation_id}/warm", ofThread(thread))
    .catch((error: unknown) => console.debug("The next reply will start cold.", error));
}
