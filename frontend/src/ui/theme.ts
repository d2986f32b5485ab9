import { create } from "zustand";
import { store, stored } from "../storage/local";

export const useTheme = create<string>(() => stored("theme") ?? "system");

export function setTheme(theme: string): void {
  document.documentElement.dataset.theme = theme;
  store("theme", theme === "system" ? "" : theme);
  useTheme.setState(theme);
}
