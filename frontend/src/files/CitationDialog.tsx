import { ExternalLink } from "lucide-react";
import { useEffect, useRef } from "react";
import type { Citation } from "../api/types";
import { Dialog } from "../ui/Dialog";
import { splitAtQuotes } from "./quotes";
import { contentUrl } from "./stored";

function sourceOf({ file_id, page, url }: Citation): string | undefined {
  if (file_id) return contentUrl(file_id) + (page === null ? "" : `#page=${page}`);
  return url && /^https?:\/\//i.test(url) ? url : undefined;
}

export default function CitationDialog({ citation }: { citation: Citation }) {
  const { file_id, filename, page, text, quotes, url } = citation;
  const passage = useRef<HTMLQuoteElement>(null);
  useEffect(() => {
    passage.current?.querySelector("mark")?.scrollIntoView({ block: "center" });
  }, []);
  const source = sourceOf(citation);
  return (
    <Dialog title={filename} className="wide">
      <blockquote ref={passage} className="passage" dir="auto" tabIndex={0}>
        {splitAtQuotes(text, quotes).map((part, index) =>
          index % 2 ? <mark key={index}>{part}</mark> : part,
        )}
      </blockquote>
      <div className="buttons passage-place">
        <span className="aside clipped">{page === null ? url : `Page ${page}`}</span>
        {source && (
          <a className="button" href={source} target="_blank" rel="noreferrer">
            <ExternalLink /> {file_id ? "Open the original" : "Open the page"}
          </a>
        )}
      </div>
    </Dialog>
  );
}
