/** On a wide screen the sidebar is a column that can be put away; on a narrow one, a drawer. */
import { create } from "zustand";
import { useRoute } from "../routing/router";
import { store, stored } from "../storage/local";

const narrowScreen = matchMedia("(max-width: 767px)");

function initial() {
  const narrow = narrowScreen.matches;
  return { narrow, sidebarOpen: !narrow && !stored("sidebar-closed") };
}

export const useLayout = create(initial);

narrowScreen.addEventListener("change", () => useLayout.setState(initial()));
useRoute.subscribe(() => useLayout.setState(initial()));

export function toggleSidebar(): void {
  const { narrow, sidebarOpen } = useLayout.getState();
  if (!narrow) store("sidebar-closed", sidebarOpen ? "yes" : "");
  useLayout.setState({ sidebarOpen: !sidebarOpen });
  requestAnimationFrame(() =>
    document.getElementById(sidebarOpen ? "open-sidebar" : "close-sidebar")?.focus(),
  );
}

export function closeDrawer(): void {
  if (useLayout.getState().sidebarOpen) toggleSidebar();
}

/** Where the keyboard is on the screen, Enter starts a new line and focus is not taken. */
export function hasTouchKeyboard(): boolean {
  return matchMedia("(pointer: coarse) and (hover: none)").matches;
}
