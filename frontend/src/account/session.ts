import { address } from "../api/address";
import { api, changingSession, useSession } from "../api/client";
import { forgetKept } from "../shell/kept";
import { store, storedKeys } from "../shell/storage";

/** A storage key that belongs to the person signed in. */
export function ownKey(name: string): string {
  return `user:${useSession.getState().user?.id}:${name}`;
}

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
