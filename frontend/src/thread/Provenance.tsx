import { ArrowLeftRight, EyeOff, FileMinus, Globe, SearchX, Zap } from "lucide-react";
import type { Message, Trace } from "../api/types";
import { shortName } from "../chat/models";
import { pluralize } from "../ui/format";

interface Props {
  message: Message;
  busy: boolean;
  regenerate: () => void;
}

/** Says so when a reply was not just written, here, by the model asked, from all it was given. */
export function Provenance({ message: { trace, model, content }, busy, regenerate }: Props) {
  if (!trace || !content) return null;
  const Icon = trace.foreign ? Globe : ArrowLeftRight;
  return (
    <>
      {trace.from_cache && (
        <p className="aside-note">
          <Zap />
          <span>Saved answer to the same question.</span>
          <button className="link" disabled={busy} onClick={regenerate}>
            Get a fresh answer
          </button>
        </p>
      )}
      {trace.unsearched && (
        <p className="aside-note">
          <SearchX />
          <span>Search was down, so this reply may miss what your files say.</span>
          <button className="link" disabled={busy} onClick={regenerate}>
            Try again
          </button>
        </p>
      )}
      {trace.lost_base && (
        <p className="aside-note">
          <SearchX />
          <span>Written without a knowledge base that is no longer available.</span>
        </p>
      )}
      {trace.withheld > 0 && (
        <p className="aside-note">
          <EyeOff />
          <span>
            Your policy kept {pluralize(trace.withheld, "passage")} of your files from the model.
          </span>
        </p>
      )}
      {trace.files_skipped > 0 && (
        <p className="aside-note">
          <FileMinus />
          <span>
            This leaves out {pluralize(trace.files_skipped, "file")}, for lack of room. Ask about
            fewer at once.
          </span>
        </p>
      )}
      {trace.files_sampled > 0 && (
        <p className="aside-note">
          <FileMinus />
          <span>
            The model read only a sample of {pluralize(trace.files_sampled, "long file")}, taken
            from start to end.
          </span>
        </p>
      )}
      {(trace.instead_of || trace.foreign) && (
        <p className="aside-note">
          <Icon />
          <span>{answeredBy(model, trace)}</span>
        </p>
      )}
    </>
  );
}

function answeredBy(model: string, { foreign, stand_in, instead_of }: Trace): string {
  const who = `Answered by ${shortName(model)}${foreign ? " (external provider)" : ""}`;
  const asked = shortName(instead_of ?? "");
  if (stand_in === "fallback") return `${who}, as ${asked} was unavailable.`;
  if (stand_in === "easy") return `${who}, a smaller model. Regenerate to ask ${asked}.`;
  return asked ? `${who}, as ${asked} is no longer offered.` : `${who}.`;
}
