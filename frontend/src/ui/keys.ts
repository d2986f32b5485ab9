/** Whether a key belongs to an input method. Safari ends composition first, and reports 229. */
export function isComposing(event: KeyboardEvent): boolean {
  return event.isComposing || event.keyCode === 229;
}
