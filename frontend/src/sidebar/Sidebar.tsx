import {
  Keyboard,
  Library,
  LogOut,
  PanelLeft,
  Search,
  Settings,
  Shield,
  SquarePen,
} from "lucide-react";
import { memo } from "react";
import { signOut } from "../account/session";
import { useSession } from "../api/client";
import { appUrl } from "../api/url";
import { Link } from "../routing/router";
import { showSearch, showSettings, showShortcuts } from "../shortcuts/shortcuts";
import { hasUnsentData } from "../storage/unsaved";
import { showDialog } from "../ui/Dialog";
import { IconButton } from "../ui/IconButton";
import { toggleSidebar } from "../ui/layout";
import { Logo } from "../ui/Logo";
import { Menu, type MenuItem } from "../ui/Menu";
import { toastOnError } from "../ui/toasts";
import { History } from "./History";
import { Projects } from "./Projects";
import "./sidebar.css";

function panelItems(): MenuItem[] {
  const { user } = useSession.getState();
  if (!user?.is_admin && !user?.is_moderator) return [];
  const label = user.is_admin ? "Admin panel" : "Review queue";
  return [{ label, icon: Shield, run: () => location.assign(appUrl("admin/")) }];
}

function askOrSignOut(): void {
  if (hasUnsentData()) showDialog(import("../account/SignOutDialog"), {});
  else toastOnError(signOut());
}

const accountItems = (): MenuItem[] => [
  { label: "Settings", icon: Settings, run: showSettings },
  ...panelItems(),
  { label: "Keyboard shortcuts", icon: Keyboard, run: showShortcuts },
  { label: "Sign out", icon: LogOut, run: askOrSignOut },
];

export const Sidebar = memo(function Sidebar({ open }: { open: boolean }) {
  const username = useSession(({ user }) => user?.username ?? "");
  return (
    <nav className="sidebar" aria-label="Chats" inert={!open}>
      <div className="sidebar-head">
        <span className="brand">
          <Logo size={22} /> Hearth
        </span>
        <IconButton
          id="close-sidebar"
          icon={PanelLeft}
          label="Close sidebar"
          onClick={toggleSidebar}
        />
      </div>
      <div className="sidebar-block">
        <Link to="" className="entry">
          <SquarePen /> New chat
        </Link>
        <button className="entry" onClick={showSearch}>
          <Search /> Search chats
        </button>
        <Link to="knowledge" className="entry">
          <Library /> Knowledge
        </Link>
      </div>
      <div className="sidebar-block sidebar-lists" data-scroller>
        <Projects />
        <History />
      </div>
      <div className="sidebar-block sidebar-foot">
        <Menu label={`Account: ${username}`} className="entry" items={accountItems}>
          <span className="avatar" aria-hidden data-initial={[...username][0]} />
          <span className="clipped">{username}</span>
        </Menu>
      </div>
    </nav>
  );
});
