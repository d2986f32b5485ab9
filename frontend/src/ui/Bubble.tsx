import { ChevronRight } from "lucide-react";
import { useState } from "react";

/** The first lines of a text, up to about a screenful. */
const OPENING = /^(?:.*\n?){0,16}/;
const OPENING_LENGTH = 1500;

/** A person's words, exactly as typed. A long paste starts folded. */
export function Bubble({ text }: { text: string }) {
  const [open, setOpen] = useState(false);
  const opening = OPENING.exec(text.slice(0, OPENING_LENGTH))?.[0].trimEnd() ?? "";
  const long = text.length > opening.length + 200;
  return (
    <div className="bubble">
      <p dir="auto">{long && !open ? `${opening}…` : text}</p>
      {long && (
        <button className="fold" aria-expanded={open} onClick={() => setOpen(!open)}>
          {open ? "Show less" : "Show all"} <ChevronRight />
        </button>
      )}
    </div>
  );
}
