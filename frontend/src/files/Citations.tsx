import { FileText, Globe } from "lucide-react";
import type { Citation } from "../api/types";
import { showDialog } from "../shell/dialogs";
import "./files.css";

/** Where a reply came from. Each source opens its passage. */
export function Citations({ citations }: { citations: Citation[] }) {
  if (citations.length === 0) return null;
  return (
    <ul className="plain-list citations" aria-label="Sources">
      {citations.map((citation, index) => (
        <li key={index}>
          <button
            title={citation.quotes[0]}
            onClick={() => showDialog("CitationDialog", { citation })}
          >
            {citation.file_id ? <FileText /> : <Globe />}
            <span className="clipped">{citation.filename}</span>
            {citation.page !== null && <span className="page">p. {citation.page}</span>}
          </button>
        </li>
      ))}
    </ul>
  );
}
