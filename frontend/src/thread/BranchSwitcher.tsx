import { ChevronLeft, ChevronRight } from "lucide-react";
import type { Message } from "../api/types";
import { withOpenThread } from "../chat/backends";
import { IconButton } from "../ui/IconButton";

/** Steps between the versions of a message. */
export function BranchSwitcher({ message: { id, sibling_ids: siblings } }: { message: Message }) {
  if (siblings.length < 2) return null;
  const at = siblings.indexOf(id);
  const step = (target: string | undefined) => ({
    // Not `disabled`, which would drop the keyboard's focus at either end.
    "aria-disabled": !target,
    onClick: () => target && withOpenThread((backend, thread) => backend.switchTo(thread, target)),
  });
  return (
    <div
      className="branches"
      data-repeats
      role="group"
      aria-label={`Version ${at + 1} of ${siblings.length}`}
    >
      <IconButton icon={ChevronLeft} label="Previous version" {...step(siblings[at - 1])} />
      {at + 1}/{siblings.length}
      <IconButton icon={ChevronRight} label="Next version" {...step(siblings[at + 1])} />
    </div>
  );
}
