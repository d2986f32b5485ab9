const FENCE = /^(?:[ \t>*+-]|\d+[.)])*(`{3,}|~{3,})(.*)$/gm;

/** Whether `source` ends inside a fenced block of code. */
export function openFence(source: string): boolean {
  let opener: string | undefined;
  for (const [, fence = "", rest = ""] of source.matchAll(FENCE)) {
    if (!opener) opener = rest.includes("`") ? undefined : fence;
    else if (fence.startsWith(opener) && !rest.trim()) opener = undefined;
  }
  return opener !== undefined;
}
