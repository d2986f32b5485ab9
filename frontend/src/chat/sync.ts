/** Keeps the open thread and the lists in step with the server, through any loss of connection. */
import { flushSync } from "react-dom";
import { hasCode } from "../api/client";
import { revalidate, useRevision } from "../api/revalidation";
import { fitsSocket, Socket, useConnection, type Connection } from "../api/socket";
import type { ClientMessage, Message, ServerEvent } from "../api/types";
import { toast, toastOnError } from "../ui/toasts";
import { loadConversations, loadProjects, putConversations } from "./conversations";
import { discardChat, leaveDeletedProject } from "./deletion";
import { selectedBaseIds } from "./knowledgeBases";
import { loadThread } from "./loading";
import { loadPreferences } from "./models";
import { poll } from "./saved";
import { isMcpCall } from "./steps";
import { abandonCitations, filesToReadAll, returnRefused, setCitations } from "./temporary";
import {
  changeMessage,
  isActive,
  isOpenSaved,
  isRefusal,
  openThread,
  useThreads,
  type Thread,
} from "./threads";
import { timeZone } from "./timeZone";

const POLL_MS = 500;
const CITATIONS_POLL_MS = 3000;
const FLUSH_MS = 30;
const NEEDS_SOCKET = "Temporary chats need a websocket, and this connection blocks them.";
const MAY_HAVE_ACTED =
  "The connection broke, and a tool may already have acted. Check, then retry.";
const TOO_LARGE = "A temporary chat can hold 8 MB of text. Send less, or start a new chat.";

/** By temporary reply, where it was asked for. Later prompts repeat that, and so stay cached. */
const zones = new Map<string, string>();

export class LiveSync {
  private readonly socket = new Socket((event) => this.receive(event));
  /** The replies that this socket is streaming, each with the message that ends its stream. */
  private readonly streams = new Map<string, ClientMessage>();
  private events: ServerEvent[] = [];
  private throttled = false;
  private polling = false;
  private missedEvents = false;
  private readonly poller = setInterval(() => void this.pollReplies(), POLL_MS);
  private readonly citationsPoller = setInterval(pollCitations, CITATIONS_POLL_MS);
  private readonly subscriptions = [
    useThreads.subscribe(() => this.syncStreams()),
    useConnection.subscribe((connection) => this.connectionChanged(connection)),
    useRevision.subscribe(reloadSettings),
  ];

  close(): void {
    for (const unsubscribe of this.subscriptions) unsubscribe();
    clearInterval(this.poller);
    clearInterval(this.citationsPoller);
    this.socket.close();
  }

  /** Streams exactly the running replies of the open thread, each from the text it has. */
  private syncStreams(): void {
    const thread = openThread();
    const running = thread?.messages.filter(isActive) ?? [];
    const wanted = thread?.kind === "temporary" ? running.slice(0, 1) : running;
    for (const [id, ending] of this.streams) {
      if (wanted.some((reply) => reply.id === id)) continue;
      this.streams.delete(id);
      this.socket.send(ending);
    }
    for (const reply of wanted)
      if (thread && !this.streams.has(reply.id)) this.start(thread, reply);
  }

  private start(thread: Thread, { id, content }: Message): void {
    if (thread.kind !== "temporary") {
      const sent = this.socket.send({ type: "watch", message_id: id, offset: content.length });
      if (sent) this.streams.set(id, { type: "unwatch", message_id: id });
    } else if (useConnection.getState() === "blocked") {
      changeMessage(id, () => ({ status: "failed", error: NEEDS_SOCKET }));
    } else {
      const shown = thread.messages
        .slice(0, thread.messages.findIndex((message) => message.id === id) + 1)
        .filter(
          (message, at, all) => message.content && !isRefusal(message) && !isRefusal(all[at + 1]),
        );
      if (!content) zones.set(id, timeZone());
      const messages = shown.map(({ id, role, content, created_at }) =>
        role === "user"
          ? { role, content }
          : { role, content, created_at, time_zone: zones.get(id) },
      );
      const knowledge = {
        file_ids: shown.flatMap(({ files }) => files.map((file) => file.id)),
        vector_store_ids: selectedBaseIds(thread.id),
        skip_lost_bases: true,
        read_all_ids: filesToReadAll.get(id) ?? [],
      };
      const request: ClientMessage = {
        type: "temporary",
        id,
        messages,
        time_zone: zones.get(id),
        ...knowledge,
        ...thread.settings,
      };
      if (fitsSocket(request)) {
        if (this.socket.send(request)) this.streams.set(id, { type: "stop", message_id: id });
      } else {
        this.streams.set(id, { type: "stop", message_id: id });
        // Not at once, since the composer has yet to clear the text that this returns to it.
        setTimeout(() => this.failed(id, "too_long", TOO_LARGE));
      }
    }
  }

  private connectionChanged(connection: Connection): void {
    this.failIfToolsRan();
    abandonCitations();
    this.streams.clear();
    this.events = [];
    this.syncStreams();
    if (connection === "open" && this.missedEvents) {
      refreshQuietly(loadConversations());
      revalidate();
      const thread = openThread();
      if (thread?.kind === "saved") refreshQuietly(reloadThread(thread.id));
    }
    this.missedEvents = connection !== "open";
  }

  /** A temporary reply is asked for again without its steps, so it would make its calls again. */
  private failIfToolsRan(): void {
    const thread = openThread();
    if (thread?.kind !== "temporary") return;
    for (const { id, tool_calls } of thread.messages) {
      if (this.streams.has(id) && tool_calls.some(isMcpCall)) this.failed(id, "", MAY_HAVE_ACTED);
    }
  }

  private async pollReplies(): Promise<void> {
    const thread = openThread();
    const reply = thread?.kind === "saved" && thread.messages.find(isActive);
    if (!reply || this.polling || useConnection.getState() !== "blocked") return;
    this.polling = true;
    // A failed poll needs no word of its own: the next follows, and the banner shows an outage.
    await Promise.allSettled([poll(reply)]);
    if (!openThread()?.messages.some(isActive)) refreshQuietly(loadConversations());
    this.polling = false;
  }

  private receive(event: ServerEvent): void {
    this.events.push(event);
    if (!this.throttled) this.flush();
  }

  /** Applies waiting events in one render, then pauses, for longer the more that cost. */
  private flush(): void {
    const events = this.events.splice(0);
    this.throttled = events.length > 0;
    if (!this.throttled) return;
    const started = performance.now();
    try {
      flushSync(() => events.forEach((event) => this.apply(event)));
    } finally {
      setTimeout(() => this.flush(), Math.max(FLUSH_MS, 3 * (performance.now() - started)));
    }
  }

  private apply(event: ServerEvent): void {
    switch (event.type) {
      case "delta":
        if (!this.streams.has(event.message_id)) return;
        return changeMessage(event.message_id, ({ content }) => {
          const grown = content.slice(0, event.offset) + event.text;
          const known = event.text !== "" && content.startsWith(grown);
          return { content: known ? content : grown, status: "streaming", waiting: null };
        });
      case "waiting":
        if (!this.streams.has(event.message_id)) return;
        return changeMessage(event.message_id, () => ({ waiting: event.waiting }));
      case "steps":
        if (!this.streams.has(event.message_id)) return;
        return changeMessage(event.message_id, () => ({
          tool_calls: event.tool_calls,
          status: "streaming",
          waiting: null,
        }));
      case "message":
        this.streams.delete(event.message.id);
        return changeMessage(event.message.id, ({ conversation_id, parent_id, sibling_ids }) =>
          conversation_id ? event.message : { ...event.message, parent_id, sibling_ids },
        );
      case "citations": {
        const { citations, citations_pending, passages_read } = event;
        return setCitations(event.message_id, { citations, citations_pending, passages_read });
      }
      case "error":
        return this.failed(event.message_id, event.code, event.message);
      case "conversation":
        putConversations(event.conversation);
        if (isOpenSaved(event.conversation.id)) refreshQuietly(loadThread(event.conversation.id));
        return;
      case "conversation_deleted":
        return discardChat(event.conversation_id);
      case "settings":
        return revalidate();
    }
  }

  private failed(messageId: string | null, code: string, error: string): void {
    if (!messageId) return toast(error);
    // A reply that is not found was withdrawn or deleted, and another event says so.
    if (code === "not_found" || !this.streams.delete(messageId)) return;
    if (code === "too_long" && returnRefused(messageId, error)) return;
    changeMessage(messageId, () => ({ status: "failed", error, waiting: null }));
  }
}

/** An event announces them, unless it is lost or sockets are blocked. */
function pollCitations(): void {
  const thread = openThread();
  const reply = thread?.kind === "saved" && thread.messages.find((m) => m.citations_pending);
  if (reply) void Promise.allSettled([poll(reply)]);
}

/** It may have been deleted while no event could say so. */
async function reloadThread(id: string): Promise<void> {
  try {
    await loadThread(id);
  } catch (error) {
    if (!hasCode(error, "not_found")) throw error;
    discardChat(id);
  }
}

function reloadSettings(): void {
  refreshQuietly(loadPreferences());
  refreshQuietly(loadProjects().then(leaveDeletedProject));
}

/** A refresh that nobody asked for. An outage has its banner, and a deletion its own event. */
function refreshQuietly(work: Promise<void>): void {
  toastOnError(
    work.catch((error: unknown) => {
      if (!hasCode(error, "unreachable", "not_found", "unauthenticated")) throw error;
    }),
  );
}
