/** What this browser keeps between visits. Where storage is off or full, it lasts for the visit. */

const PREFIX = `hearth:${new URL(document.baseURI).pathname}:`;
const overflow = new Map<string, string>();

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
