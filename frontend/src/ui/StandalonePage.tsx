import type { ReactNode } from "react";
import { Logo } from "./Logo";
import "./standalone.css";
import { useTitle } from "./useTitle";

/** The frame of every page that stands outside the workspace. */
export function StandalonePage({
  title,
  lead,
  children,
}: {
  title: string;
  lead?: string;
  children?: ReactNode;
}) {
  useTitle(title);
  return (
    <main className="standalone">
      <div>
        <header>
          <Logo size={44} />
          <h1 className="display-title">{title}</h1>
          {lead && <p>{lead}</p>}
        </header>
        {children}
      </div>
    </main>
  );
}
