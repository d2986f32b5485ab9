import type { Message, ReplySettings, StoredFile } from "../api/types";
import type { Scalar } from "../ui/edits";
import type { Thread } from "./threads";

/** What a person can do to a thread, whether the server stores it or only this tab does. */
export interface Backend {
  /** Adds a message at the end of the branch. It waits its turn if a reply is running. */
  send(thread: Thread, content: string, files?: StoredFile[]): void;
  /** Starts a branch beside `message`. The same `id` twice makes one branch. */
  edit(thread: Thread, message: Message, content: string, id: string): Promise<void>;
  regenerate(thread: Thread, reply: Message): Promise<void>;
  /** Another reply, for which the model reads all of the files that this one read in part. */
  readAll(thread: Thread, reply: Message): Promise<void>;
  /** Lets a reply that was stopped, cut short or failed grow again. */
  resume(thread: Thread, reply: Message): Promise<void>;
  stop(thread: Thread, reply: Message): Promise<void>;
  /** Takes back a queued message. */
  withdraw(thread: Thread, message: Message): Promise<void>;
  /** Shows the newest branch through a message. */
  switchTo(thread: Thread, messageId: string): Promise<void>;
  /** Changes the settings that differ from the thread's, if they still are as `expected`. */
  configure(
    thread: Thread,
    settings: ReplySettings,
    expected?: Record<string, Scalar>,
  ): Promise<void>;
}
