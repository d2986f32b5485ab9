import { ChevronRight } from "lucide-react";
import { useState } from "react";

/** The first lines of a text, up to about a screenful. */
const PREVIEW = /^(?:.*\n?){0,16}/;
const PREVIEW_LENGTH = 1500;

/** A person's words, exactly as typed. A long paste starts folded. */
export function Bubble({ text }: { text: string }) {
  const [open, setOpen] = useState(false);
  const preview = PREVIEW.exec(text.slice(0, PREVIEW_LENGTH))?.[0].trimEnd() ?? "";
  const long = text.length > preview.length + 200;
  return (
    <div className="bubble">
      <p dir="auto">{long && !open ? `${preview}…` : text}</p>
      {long && (
        <button className="fold" aria-expanded={open} onClick={() => setOpen(!open)}>
          {open ? "Show less" : "Show all"} <ChevronRight />
        </button>
      )}
    </div>
  );
}
