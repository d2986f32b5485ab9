import { backendOf, type Backend } from "../chat/backend";
import { openThread, type Thread } from "../chat/threads";
import { attempt } from "../ui/toasts";

/** Does something to the open thread. Messages use this so as not to re-render whenever it grows. */
export function act(action: (backend: Backend, thread: Thread) => Promise<void>): void {
  const thread = openThread();
  if (thread) attempt(action(backendOf(thread.kind), thread));
}
