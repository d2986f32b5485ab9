import type { LucideIcon } from "lucide-react";
import type { ComponentProps, ReactNode } from "react";

type Props = { icon: LucideIcon; action?: ReactNode } & ComponentProps<"p">;

/** A line of small print, after its icon. */
export function Note({ icon: Icon, action, children, ...rest }: Props) {
  return (
    <p className="aside-note" {...rest}>
      <Icon />
      <span>{children}</span>
      {action}
    </p>
  );
}
