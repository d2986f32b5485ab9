import { toastOnError } from "../ui/toasts";
import type { Backend } from "./backend";
import { saved } from "./saved";
import { temporary } from "./temporary";
import { openThread, type Thread } from "./threads";

export function backendOf(kind: Thread["kind"]): Backend {
  return kind === "temporary" ? temporary : saved;
}

/** Does something to the open thread. Messages use this so as not to re-render whenever it grows. */
export function withOpenThread(action: (backend: Backend, thread: Thread) => Promise<void>): void {
  const thread = openThread();
  if (thread) toastOnError(action(backendOf(thread.kind), thread));
}
