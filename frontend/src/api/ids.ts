/** A random UUID. `crypto.randomUUID` is missing from pages on plain HTTP. */
export function newId(): string {
  const digits = crypto.getRandomValues(new Uint8Array(36));
  return "xxxxxxxx-xxxx-4xxx-8xxx-xxxxxxxxxxxx".replace(/x/g, (_, index: number) =>
    ((digits[index] ?? 0) % 16).toString(16),
  );
}
