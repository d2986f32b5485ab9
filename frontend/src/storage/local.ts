/** What this browser keeps between visits. Where storage is off or full, it lasts for the visit. */
import { useSession } from "../api/client";
import { newId } from "../api/ids";

const PREFIX = `hearth:${new URL(document.baseURI).pathname}:`;
const overflow = new Map<string, string>();

/** The same after a reload. It is stored only between pages, so a duplicated tab gets another. */
export const tabId = ((key) => {
  try {
    const id = sessionStorage.getItem(key) ?? newId();
    sessionStorage.removeItem(key);
    addEventListener("pagehide", () => sessionStorage.setItem(key, id));
    return id;
  } catch {
    return newId();
  }
})(`${PREFIX}tab`);

/** Whether storage had no room for something whose key begins with `start`. */
export function isOverflowing(start: string): boolean {
  return [...overflow].some(([key, value]) => value && key.startsWith(start));
}

export function onStoredElsewhere(
  listener: (key: string, before: string | null, after: string | null) => void,
): void {
  addEventListener("storage", ({ key, oldValue, newValue }) => {
    if (key?.startsWith(PREFIX)) listener(key.slice(PREFIX.length), oldValue, newValue);
  });
}

export function stored(key: string): string | undefined {
  try {
    return overflow.get(key) ?? localStorage.getItem(PREFIX + key) ?? undefined;
  } catch {
    return undefined;
  }
}

/** An empty value removes the key. */
export function store(key: string, value: string): void {
  overflow.delete(key);
  try {
    if (value) localStorage.setItem(PREFIX + key, value);
    else localStorage.removeItem(PREFIX + key);
  } catch {
    overflow.set(key, value);
  }
}

export function storedKeys(start: string): string[] {
  try {
    const keys = Object.keys(localStorage).filter((key) => key.startsWith(PREFIX + start));
    return keys.map((key) => key.slice(PREFIX.length));
  } catch {
    return [];
  }
}

/** A storage key that belongs to the person signed in. */
export function userKey(name: string): string {
  return `user:${useSession.getState().user?.id}:${name}`;
}
