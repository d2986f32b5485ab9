import { ChevronRight } from "lucide-react";
import { useState } from "react";
import { Markdown } from "./Markdown";
import { splitSections, type Section } from "./sections";

/** A reply's answer, with its reasoning folded away. */
export function ReplyText({ text, streaming = false }: { text: string; streaming?: boolean }) {
  return splitSections(text, streaming).map((section, index) =>
    section.kind === "reasoning" ? (
      <Reasoning key={index} {...section} />
    ) : (
      <Markdown key={index} text={section.text} growing={section.growing} />
    ),
  );
}

/** Open while the model thinks and folded afterwards, unless the reader has chosen. */
function Reasoning({ text, growing }: Section) {
  const [chosen, choose] = useState<boolean>();
  const open = chosen ?? growing;
  return (
    <div className="reasoning">
      <button type="button" className="fold" aria-expanded={open} onClick={() => choose(!open)}>
        <span className={growing ? "shimmer" : undefined}>
          {growing ? "Thinking" : "Reasoning"}
        </span>
        <ChevronRight />
      </button>
      {open && <Markdown text={text} growing={growing} />}
    </div>
  );
}
