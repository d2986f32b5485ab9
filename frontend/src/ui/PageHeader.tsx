import { PanelLeft } from "lucide-react";
import type { ReactNode } from "react";
import { IconButton } from "./IconButton";
import { toggleSidebar, useLayout } from "./layout";

/** The bar above a page of the workspace, with the button that brings the sidebar back. */
export function PageHeader({ children }: { children?: ReactNode }) {
  const { narrow, sidebarOpen } = useLayout();
  return (
    <header className="header">
      {(narrow || !sidebarOpen) && (
        <IconButton
          id="open-sidebar"
          icon={PanelLeft}
          label="Open sidebar"
          onClick={toggleSidebar}
        />
      )}
      {children}
    </header>
  );
}
