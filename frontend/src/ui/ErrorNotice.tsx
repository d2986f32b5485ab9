import { CircleAlert } from "lucide-react";
import type { ReactNode } from "react";

export function ErrorNotice({ children, action }: { children: ReactNode; action?: ReactNode }) {
  return (
    <div className="notice error" role="alert">
      <CircleAlert />
      <p>{children}</p>
      {action}
    </div>
  );
}
