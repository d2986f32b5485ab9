import { hasTouchKeyboard } from "./layout";

export function focusComposer(): void {
  document.getElementById("composer")?.focus();
}

/** For when the focused control goes away. It does not bring up an on-screen keyboard. */
export function refocusComposer(): void {
  if (!hasTouchKeyboard()) focusComposer();
}
