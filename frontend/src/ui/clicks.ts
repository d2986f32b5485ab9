/** One intention, one action: however often a button is pressed for it. */

const running = new Map<string, Promise<void>>();

/** Runs `work`, unless work of this name is still under way. */
export function singleFlight(name: string, work: () => Promise<void>): Promise<void> {
  const promise = running.get(name) ?? work().finally(() => running.delete(name));
  running.set(name, promise);
  return promise;
}

/**
 * By the second click of a double click, the first has often been answered, and the pointer may be
 * over another button: Stop in place of Send, or the next row's Delete.
 */
export function ignoreRepeatedClick(event: MouseEvent): void {
  const control = event.target instanceof Element && event.target.closest("button, .scrim");
  if (event.detail < 2 || !control || control.closest("[data-repeats]")) return;
  event.preventDefault();
  event.stopPropagation();
}
