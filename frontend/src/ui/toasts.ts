/** Short messages: toasts for everyone, announcements for screen readers alone. */
import { create } from "zustand";

export const useToasts = create(() => ({ toast: "", announcement: "" }));

let timer: number | undefined;

export function toast(text: string): void {
  useToasts.setState({ toast: text });
  clearTimeout(timer);
  timer = window.setTimeout(() => useToasts.setState({ toast: "" }), 3000 + 50 * text.length);
}

export function announce(announcement: string): void {
  useToasts.setState({ announcement });
}

export function errorMessage(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Lets `work` run on its own, and tells the person if it fails. */
export function toastOnError(work: Promise<unknown>): void {
  work.catch((error: unknown) => toast(errorMessage(error)));
}
