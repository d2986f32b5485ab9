import { ExternalLink } from "lucide-react";
import { useCallback, useEffect, useRef } from "react";
import { api, data } from "../api/client";
import { ofFile } from "../api/params";
import type { Citation } from "../api/types";
import { Dialog } from "../ui/Dialog";
import { useLoaded } from "../ui/useLoaded";
import { splitAtQuotes } from "./quotes";
import { contentUrl } from "./stored";

function SourceLink({ href, label }: { href: string; label: string }) {
  return (
    <a className="button" href={href} target="_blank" rel="noreferrer">
      <ExternalLink /> {label}
    </a>
  );
}

/** A link to the file, or why there is none. */
function Original({ fileId, page }: { fileId: string; page: number | null }) {
  const load = useCallback(() => data(api.GET("/api/files/{file_id}", ofFile(fileId))), [fileId]);
  const { data: file, error } = useLoaded(load);
  const refusal = error ?? file?.withheld;
  if (refusal) return <span className="aside">{refusal}</span>;
  const href = contentUrl(fileId) + (page === null ? "" : `#page=${page}`);
  return file && <SourceLink href={href} label="Open the original" />;
}

export default function CitationDialog({ citation }: { citation: Citation }) {
  const { file_id, filename, page, text, quotes, url } = citation;
  const passage = useRef<HTMLQuoteElement>(null);
  useEffect(() => {
    passage.current?.querySelector("mark")?.scrollIntoView({ block: "center" });
  }, []);
  return (
    <Dialog title={filename} className="wide">
      <blockquote ref={passage} className="passage" dir="auto" tabIndex={0}>
        {splitAtQuotes(text, quotes).map((part, index) =>
          index % 2 ? <mark key={index}>{part}</mark> : part,
        )}
      </blockquote>
      <div className="buttons passage-place">
        <span className="aside clipped">{page === null ? url : `Page ${page}`}</span>
        {file_id ? (
          <Original fileId={file_id} page={page} />
        ) : (
          url && /^https?:\/\//i.test(url) && <SourceLink href={url} label="Open the page" />
        )}
      </div>
    </Dialog>
  );
}
