/**
 * What the person has typed or chosen and not yet sent or saved, by name. It outlasts a reload.
 *
 * Each tab stores its own copy, under `name@tab`, so that two tabs never overwrite each other. A
 * tab without a copy shows another's, and takes it over on changing it. If that other tab is still
 * open, it stores its copy again.
 */
import { create } from "zustand";
import { useSession } from "../api/client";
import {
  isOverflowing,
  onStoredElsewhere,
  store,
  stored,
  storedKeys,
  tabId,
  userKey,
} from "./local";

/** Stands in a copy's place just before it is removed, to say that it was not sent or discarded. */
const TAKEN = "\0";

/** How the names begin under which text and files wait, here and in the outbox. */
const UNSENT = ["draft:", "form:", "files:", "outbox:"];

const mine = new Map<string, string>();
const others = new Map<string, { slot: string; value: string }>();
const useChanges = create(() => 0);
const changed = () => useChanges.setState((count) => count + 1);

function readStorage(): void {
  others.clear();
  for (const slot of storedKeys("user:")) {
    const [key = "", tab] = slot.split("@");
    const value = stored(slot);
    if (!value || value === TAKEN) continue;
    if (tab !== tabId) others.set(key, { slot, value });
    else if (!mine.has(key)) mine.set(key, value);
  }
  changed();
}

readStorage();
onStoredElsewhere((slot, before, after) => {
  const [key = "", tab] = slot.split("@");
  if (tab === tabId && after === null) {
    if (before === TAKEN) store(slot, mine.get(key) ?? "");
    else mine.delete(key);
  }
  readStorage();
});

export function readUnsaved(name: string): string {
  const key = userKey(name);
  return mine.get(key) ?? others.get(key)?.value ?? "";
}

export function useUnsaved(name: string): string {
  return useChanges(() => readUnsaved(name));
}

/** Nothing of a temporary chat is stored: it stays in this tab's memory. */
export function writeUnsaved(
  name: string,
  value: string,
  stores = !name.includes("temporary:"),
): void {
  // An answer may arrive after the session has ended, and would be stored under nobody's name.
  if (value === readUnsaved(name) || !useSession.getState().user) return;
  const key = userKey(name);
  const source = mine.has(key) ? undefined : others.get(key);
  mine.set(key, value);
  if (stores) {
    store(`${key}@${tabId}`, value);
    if (source) for (const step of [TAKEN, ""]) store(source.slot, step);
  }
  changed();
}

/** What this tab shows has been sent, saved or discarded. */
export function clearUnsaved(name: string): void {
  const key = userKey(name);
  const source = mine.has(key) ? undefined : others.get(key);
  store(source?.slot ?? `${key}@${tabId}`, "");
  mine.set(key, "");
  changed();
}

/** Removes every tab's copy of whatever has `part` in its name. */
export function purgeUnsaved(part: string): void {
  for (const key of mine.keys()) if (key.includes(part)) mine.delete(key);
  for (const slot of storedKeys(userKey(""))) if (slot.includes(part)) store(slot, "");
  readStorage();
}

/** Whether this page's memory holds the only copy of something. */
export function hasMemoryOnlyData(): boolean {
  const isUnstored = ([key, value]: [string, string]) =>
    value &&
    UNSENT.some((kind) => key.startsWith(userKey(kind))) &&
    value !== stored(`${key}@${tabId}`);
  return UNSENT.some((kind) => isOverflowing(userKey(kind))) || [...mine].some(isUnstored);
}

/** Whether any tab of this browser has text or files of the person's that the server has not. */
export function hasUnsentData(): boolean {
  return hasMemoryOnlyData() || UNSENT.some((kind) => storedKeys(userKey(kind)).length > 0);
}
