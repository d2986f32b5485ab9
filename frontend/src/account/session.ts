import { api, changingSession } from "../api/client";
import { address } from "../api/url";
import { ownKey, store, storedKeys } from "../storage/local";
import { forgetKept } from "../storage/unsaved";

/** Runs `end`, which ends the session, and then leaves nothing of the person in this browser. */
export async function leave(end: () => Promise<unknown>): Promise<void> {
  const own = ownKey("");
  await changingSession(end());
  for (const key of storedKeys(own)) store(key, "");
  forgetKept(own);
  location.assign(address("."));
}

export function signOut(): Promise<void> {
  return leave(() => api.DELETE("/api/session"));
}
