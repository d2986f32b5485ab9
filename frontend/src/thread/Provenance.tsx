import { ArrowLeftRight, CircleAlert, EyeOff, FileMinus, Globe, SearchX, Zap } from "lucide-react";
import type { Message, Trace } from "../api/types";
import { shortName } from "../chat/models";
import { doubtsOf } from "../chat/steps";
import { pluralize } from "../ui/format";
import { Note } from "../ui/Note";
import { Coverage } from "./Coverage";

interface Props {
  message: Message;
  busy: boolean;
  regenerate: () => void;
  readAll: () => void;
}

/** Says so when a reply was not just written, here, by the model asked, from all it was given. */
export function Provenance({ message, busy, regenerate, readAll }: Props) {
  const { trace, model, content, citations } = message;
  if (!trace || !content) return null;
  const again = (words: string, ask = regenerate) => (
    <button className="link" disabled={busy} onClick={ask}>
      {words}
    </button>
  );
  return (
    <>
      {trace.from_cache && (
        <Note icon={Zap} action={again("Get a fresh answer")}>
          Saved answer to the same question.
        </Note>
      )}
      {trace.unsearched && (
        <Note icon={SearchX} action={again("Try again")}>
          Search was down, so this reply may miss what your files say.
        </Note>
      )}
      {trace.found_nothing && !trace.from_cache && (
        <Note icon={SearchX}>A search found nothing in your files.</Note>
      )}
      {trace.from_passages && isUnconfirmed(message) && (
        <Note icon={SearchX}>No passage that was found confirms this reply.</Note>
      )}
      {doubtsOf(message.tool_calls).map((doubt) => (
        <Note key={doubt} icon={CircleAlert}>
          {doubt}
        </Note>
      ))}
      <Coverage
        coverage={trace.coverage}
        citations={[...citations, ...message.passages_read]}
        readAll={again("Read it all", readAll)}
      />
      {trace.lost_base && (
        <Note icon={SearchX}>Written without a knowledge base that is no longer available.</Note>
      )}
      {trace.withheld > 0 && (
        <Note icon={EyeOff}>
          Your policy kept {pluralize(trace.withheld, "passage")} of your files from the model.
        </Note>
      )}
      {trace.files_skipped > 0 && (
        <Note icon={FileMinus}>
          This leaves out {pluralize(trace.files_skipped, "file")}, for lack of room. Ask about
          fewer at once.
        </Note>
      )}
      {trace.files_sampled > 0 && (
        <Note icon={FileMinus}>
          The model read only a sample of {pluralize(trace.files_sampled, "long file")}, taken from
          start to end.
        </Note>
      )}
      {trace.parts_missed.map((gap) => (
        <Note key={gap} icon={FileMinus}>
          Missing from this reply: {gap}
        </Note>
      ))}
      {trace.notes_merged && (
        <Note icon={FileMinus}>
          The model's notes had to be shortened to fit, so details may be missing. Ask about fewer
          pages for more.
        </Note>
      )}
      {(trace.instead_of || trace.foreign) && (
        <Note icon={trace.foreign ? Globe : ArrowLeftRight}>{answeredBy(model, trace)}</Note>
      )}
    </>
  );
}

function isUnconfirmed({ status, citations, passages_read, citations_pending }: Message): boolean {
  const listed = citations.length + passages_read.length;
  return status === "complete" && !citations_pending && listed === 0;
}

function answeredBy(model: string, { foreign, stand_in, instead_of }: Trace): string {
  const who = `Answered by ${shortName(model)}${foreign ? " (external provider)" : ""}`;
  const asked = shortName(instead_of ?? "");
  if (stand_in === "fallback") return `${who}, as ${asked} was unavailable.`;
  if (stand_in === "easy") return `${who}, a smaller model. Regenerate to ask ${asked}.`;
  return asked ? `${who}, as ${asked} is no longer offered.` : `${who}.`;
}
