/** The branches that this tab has open or saw lately, and the ways in which they change. */
import { create } from "zustand";
import { newId } from "../api/ids";
import type { Message, ReplySettings } from "../api/types";
import { progressOf } from "./steps";

export interface Thread {
  id: string;
  /** A "new" thread becomes "saved" with its first message. */
  kind: "new" | "saved" | "temporary";
  projectId: string | null;
  settings: ReplySettings;
  /** The newest part of the current branch, oldest first. */
  messages: Message[];
  /** Where the page above `messages` ends, if there is one. */
  older: string | null;
}

export const DEFAULT_SETTINGS: ReplySettings = {
  model: null,
  temperature: null,
  top_p: null,
  max_tokens: null,
  tool: null,
  think: null,
};
const MAX_CACHED_THREADS = 12;

interface Threads {
  threads: Record<string, Thread>;
  /** The one on screen. It may still be loading. */
  openId: string;
}

export const useThreads = create<Threads>(() => ({ threads: {}, openId: "" }));

export function threadById(id: string): Thread | undefined {
  return useThreads.getState().threads[id];
}

export function openThread(): Thread | undefined {
  return threadById(useThreads.getState().openId);
}

export function isOpenSaved(id: string): boolean {
  const thread = openThread();
  return thread?.id === id && thread.kind === "saved";
}

export function putThread(thread: Thread): void {
  useThreads.setState(({ threads, openId }) => {
    const others = Object.entries(threads).filter(([id]) => id !== thread.id);
    const kept = others.filter(
      ([id], index) => id === openId || others.length - index < MAX_CACHED_THREADS,
    );
    return { threads: { ...Object.fromEntries(kept), [thread.id]: thread } };
  });
}

export function dropThread(id: string): void {
  const others = Object.entries(useThreads.getState().threads).filter(([key]) => key !== id);
  useThreads.setState({ threads: Object.fromEntries(others) });
}

export function changeThread(id: string, change: (thread: Thread) => Partial<Thread>): void {
  const thread = threadById(id);
  if (thread) putThread({ ...thread, ...change(thread) });
}

/** Changes a message of the open thread. Others catch up when they are opened again. */
export function changeMessage(id: string, change: (message: Message) => Partial<Message>): void {
  changeThread(useThreads.getState().openId, ({ messages }) => ({
    messages: messages.map((message) =>
      message.id === id ? { ...message, ...change(message) } : message,
    ),
  }));
}

export function startThread(kind: Thread["kind"], projectId: string | null): string {
  const id = newId();
  putThread({ id, kind, projectId, settings: DEFAULT_SETTINGS, messages: [], older: null });
  return id;
}

export function isActive({ role, status }: Message): boolean {
  return role === "assistant" && (status === "queued" || status === "streaming");
}

/** Whether this stands in for a reply to a message that no model was shown. */
export function isRefusal(reply: Message | undefined): boolean {
  const action = reply?.moderation?.action;
  return (
    reply?.role === "assistant" &&
    reply.status === "blocked" &&
    (action === "blocked" || action === "support")
  );
}

/** The socket runs ahead of REST, so a fetched reply must not take back what was shown. */
export function reconcile(fetched: Message, shown: Message | undefined): Message {
  const behind = shown && isActive(fetched) && shown.content.startsWith(fetched.content);
  if (!behind) return fetched;
  const tool_calls =
    progressOf(shown) > progressOf(fetched) ? shown.tool_calls : fetched.tool_calls;
  return { ...fetched, content: shown.content, waiting: shown.waiting, tool_calls };
}
