/**
 * Back closes the topmost dialog, menu or drawer, and stays on the page.
 *
 * While any is open, the history ends in a guard: a second entry for the same address. One that is
 * closed in another way leaves its guard there, to be replaced or stepped over, because
 * `history.back()` is asynchronous and would race with the next navigation.
 */
import { useEffectEvent, useLayoutEffect } from "react";

const GUARD = "overlay";

/** How to close each, the topmost last. */
const open: (() => void)[] = [];
let current = entry();

function entry() {
  return { url: location.href, isGuard: history.state === GUARD };
}

function guard(): void {
  if (open.length === 0 || current.isGuard) return;
  history.pushState(GUARD, "");
  current = entry();
}

export function useBackCloses(close: () => void, isOpen = true): void {
  const onBack = useEffectEvent(close);
  useLayoutEffect(() => {
    if (!isOpen) return;
    const closer = () => onBack();
    open.push(closer);
    guard();
    return () => void open.splice(open.indexOf(closer), 1);
  }, [isOpen]);
}

/** Changes the address. A new entry takes the place of a guard. */
export function changeUrl(url: string, replace: boolean): void {
  if (url === location.href) return;
  if (replace || current.isGuard) history.replaceState(null, "", url);
  else history.pushState(null, "", url);
  current = entry();
  // Later, since most overlays close as the page changes.
  setTimeout(guard);
}

/** Calls `listener` when Back or Forward leads to another page, and not to or from a guard. */
export function onTraversal(listener: () => void): void {
  addEventListener("popstate", () => {
    const left = current;
    current = entry();
    if (current.url !== left.url || current.isGuard === left.isGuard) {
      for (const close of open.toReversed()) close();
      listener();
    } else if (open.length > 0) {
      open.at(-1)?.();
      setTimeout(guard);
    } else if (left.isGuard) {
      history.back();
    }
  });
}
