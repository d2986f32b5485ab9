import { api, changingSession } from "../api/client";
import { appUrl } from "../api/url";
import { store, storedKeys, userKey } from "../storage/local";
import { purgeUnsaved } from "../storage/unsaved";

/** Runs `end`, which ends the session, and then leaves nothing of the person in this browser. */
export async function endSession(end: () => Promise<unknown>): Promise<void> {
  const own = userKey("");
  await changingSession(end());
  for (const key of storedKeys(own)) store(key, "");
  purgeUnsaved(own);
  location.assign(appUrl("."));
}

export function signOut(): Promise<void> {
  return endSession(() => api.DELETE("/api/session"));
}
