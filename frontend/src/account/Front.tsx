import type { ReactNode } from "react";
import { useTitle } from "../shell/useTitle";
import { Logo } from "../ui/Logo";
import "./front.css";

/** The frame of every page that stands outside the workspace. */
export function Front({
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
    <main className="front">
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
