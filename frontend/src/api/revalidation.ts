/** Keeps what the page shows of the person's settings in step with changes made elsewhere. */
import { create } from "zustand";

/** Goes up whenever they may have changed. What shows them then loads them again. */
export const useRevision = create(() => 0);

export function revalidate(): void {
  useRevision.setState((revision) => revision + 1);
}

/** Passes answers on to `apply`, except one that arrives after that of a later request. */
export function latestOnly<T>(apply: (answer: T) => void): (request: Promise<T>) => Promise<void> {
  let asked = 0;
  let applied = 0;
  return async (request) => {
    const sequence = ++asked;
    const answer = await request;
    if (sequence < applied) return;
    applied = sequence;
    apply(answer);
  };
}
