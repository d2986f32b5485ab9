import {
  Archive,
  Bookmark,
  CircleUser,
  Database,
  EyeOff,
  KeyRound,
  Link,
  Settings,
  Shield,
  SlidersHorizontal,
} from "lucide-react";
import { useEffect, useState, type KeyboardEvent } from "react";
import { useSession } from "../api/client";
import { revalidate } from "../api/revalidation";
import { Dialog } from "../ui/Dialog";
import { Account } from "./Account";
import { Admin } from "./Admin";
import { ApiKeys } from "./ApiKeys";
import { ArchivedChats } from "./ArchivedChats";
import { General } from "./General";
import { Memories } from "./Memories";
import { Privacy } from "./Privacy";
import { DefaultSampling } from "./SamplingForm";
import "./settings.css";
import { SharedLinks } from "./SharedLinks";
import { Transfer } from "./Transfer";

const TABS = [
  { label: "General", icon: Settings, Panel: General },
  { label: "Replies", icon: SlidersHorizontal, Panel: DefaultSampling },
  { label: "Memory", icon: Bookmark, Panel: Memories },
  { label: "Import and export", icon: Database, Panel: Transfer },
  { label: "Archived chats", icon: Archive, Panel: ArchivedChats },
  { label: "Shared links", icon: Link, Panel: SharedLinks },
  { label: "Privacy", icon: EyeOff, Panel: Privacy },
  { label: "API keys", icon: KeyRound, Panel: ApiKeys },
  { label: "Account", icon: CircleUser, Panel: Account },
  { label: "Admin", icon: Shield, Panel: Admin },
];

export default function SettingsDialog() {
  const isAdmin = useSession(({ user }) => user?.is_admin);
  const tabs = TABS.filter(({ Panel }) => isAdmin || Panel !== Admin);
  const [chosen, choose] = useState(0);
  const Panel = tabs[chosen]?.Panel ?? General;
  useEffect(revalidate, [chosen]);

  function onKeyDown(event: KeyboardEvent) {
    const step = { ArrowDown: 1, ArrowRight: 1, ArrowUp: -1, ArrowLeft: -1 }[event.key];
    if (!step) return;
    event.preventDefault();
    const next = (chosen + step + tabs.length) % tabs.length;
    choose(next);
    document.getElementById(`tab-${next}`)?.focus();
  }

  return (
    <Dialog title="Settings" className="settings">
      <div role="tablist" aria-label="Settings" onKeyDown={onKeyDown}>
        {tabs.map(({ label, icon: Icon }, index) => (
          <button
            key={label}
            id={`tab-${index}`}
            className="entry"
            role="tab"
            aria-selected={index === chosen}
            tabIndex={index === chosen ? 0 : -1}
            onClick={() => choose(index)}
          >
            <Icon /> {label}
          </button>
        ))}
      </div>
      <div role="tabpanel" aria-labelledby={`tab-${chosen}`}>
        <Panel />
      </div>
    </Dialog>
  );
}
