import { FileText, Globe } from "lucide-react";
import type { Citation } from "../api/types";
import { showDialog } from "../ui/Dialog";
import "./files.css";

/** Tells apart the passages of one page, or of a file that has no pages. */
function PassageNumber({ of, among }: { of: Citation; among: Citation[] }) {
  const alike = among.filter((each) => each.filename === of.filename && each.page === of.page);
  if (alike.length < 2) return null;
  return <span className="page">passage {alike.indexOf(of) + 1}</span>;
}

/** Where a reply came from. Each source opens its passage. */
export function Citations({ citations }: { citations: Citation[] }) {
  if (citations.length === 0) return null;
  return (
    <ul className="plain-list citations" aria-label="Sources">
      {citations.map((citation, index) => (
        <li key={index}>
          <button
            title={citation.quotes[0]}
            onClick={() => showDialog(import("./CitationDialog"), { citation })}
          >
            {citation.file_id ? <FileText /> : <Globe />}
            <span className="clipped">{citation.filename}</span>
            {citation.page !== null && <span className="page">p. {citation.page}</span>}
            <PassageNumber of={citation} among={citations} />
          </button>
        </li>
      ))}
    </ul>
  );
}
