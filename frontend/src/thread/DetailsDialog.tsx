import type { Message, Trace } from "../api/types";
import { Dialog } from "../ui/Dialog";
import { Facts } from "../ui/Facts";
import "./details.css";

const count = (value: number) => Math.round(value).toLocaleString();

function duration(ms: number): string {
  if (ms < 1) return "<1 ms";
  return ms < 1000 ? `${count(ms)} ms` : `${(ms / 1000).toFixed(1)} s`;
}

export default function DetailsDialog({ message: { trace, model } }: { message: Message }) {
  return (
    <Dialog title="Reply details" className="wide">
      {trace && <Details trace={trace} model={model} />}
    </Dialog>
  );
}

function Details({ trace, model }: { trace: Trace; model: string }) {
  const {
    prompt_tokens,
    cached_tokens,
    completion_tokens,
    first_token_ms,
    tokens_per_second,
    context_length,
  } = trace;
  // A reply that was continued can be longer than the context.
  const used = Math.min(prompt_tokens + completion_tokens, context_length ?? Infinity);
  const stages = Object.entries(trace.stages);
  const slowest = Math.max(1, ...Object.values(trace.stages));
  const figures = {
    "First token": first_token_ms === null ? "–" : duration(first_token_ms),
    "Tokens a second": tokens_per_second === null ? "–" : count(tokens_per_second),
    "Prompt cached": prompt_tokens ? `${count((100 * cached_tokens) / prompt_tokens)}%` : "–",
  };
  const facts = {
    Model: trace.from_cache ? `${model} (a saved answer)` : model,
    "Prompt tokens": count(prompt_tokens),
    "Cached tokens": count(cached_tokens),
    "Reply tokens": count(completion_tokens),
  };
  return (
    <div className="details" tabIndex={0}>
      <Facts className="figures" facts={Object.entries(figures)} />
      <Facts facts={Object.entries(facts)} />
      {context_length && (
        <section>
          <h3>
            Context{" "}
            <span className="hint">
              {count(used)} of {count(context_length)} tokens,{" "}
              {count((100 * used) / context_length)}% full
            </span>
          </h3>
          <progress aria-label="Context used" value={used} max={context_length} />
        </section>
      )}
      {stages.length > 0 && (
        <section>
          <h3>Time per stage</h3>
          {stages.map(([name, ms]) => (
            <div key={name} className="stage">
              <span>{name.replaceAll("_", " ")}</span>
              <progress aria-hidden value={ms} max={slowest} />
              <span>{duration(ms)}</span>
            </div>
          ))}
        </section>
      )}
      {trace.recalled.length > 0 && (
        <section>
          <h3>Recalled from earlier</h3>
          {trace.recalled.map((text, index) => (
            <blockquote key={index}>{text}</blockquote>
          ))}
        </section>
      )}
    </div>
  );
}
