import { FileText, Globe } from "lucide-react";
import type { Citation, Message } from "../api/types";
import { showDialog } from "../ui/Dialog";
import "./files.css";

/** Tells apart the passages of one page, or of a file that has no pages. */
function PassageNumber({ of, among }: { of: Citation; among: Citation[] }) {
  const alike = among.filter((each) => each.filename === of.filename && each.page === of.page);
  if (alike.length < 2) return null;
  return <span className="page">passage {alike.indexOf(of) + 1}</span>;
}

/** Where a reply came from. Each source opens its passage. */
export function Citations({ message }: { message: Message }) {
  const { citations, passages_read, citations_pending } = message;
  // A query's step already shows what the reply rests on.
  const isQueried = message.tool_calls.some(
    (step) => step.name === "table.query" && step.status === "complete",
  );
  const among = [...citations, ...passages_read];
  return (
    <>
      {citations.length > 0 && <Passages label="Sources" passages={citations} among={among} />}
      {passages_read.length > 0 && !isQueried && (
        <div className="passages-read">
          <span>Read, but not confirmed as a source:</span>
          <Passages label="Passages read" passages={passages_read} among={among} />
        </div>
      )}
      {citations_pending && <p className="citations-pending">Checking sources…</p>}
    </>
  );
}

interface Props {
  label: string;
  passages: Citation[];
  among: Citation[];
}

function Passages({ label, passages, among }: Props) {
  return (
    <ul className="plain-list citations" aria-label={label}>
      {passages.map((citation, index) => (
        <li key={index}>
          <button
            title={citation.quotes[0]}
            onClick={() => showDialog(import("./CitationDialog"), { citation })}
          >
            {citation.url ? <Globe /> : <FileText />}
            <span className="clipped">{citation.filename}</span>
            {citation.page !== null && <span className="page">p. {citation.page}</span>}
            <PassageNumber of={citation} among={among} />
          </button>
        </li>
      ))}
    </ul>
  );
}
