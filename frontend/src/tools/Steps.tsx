import { Calculator, ChevronRight, CircleAlert } from "lucide-react";
import { useEffect, useState } from "react";
import { api } from "../api/client";
import type { Step } from "../api/types";
import { isMcpCall, isQuery, isUnfinished } from "../chat/steps";
import { Markdown } from "../markdown/Markdown";
import { Facts } from "../ui/Facts";
import { announce, toastOnError } from "../ui/toasts";
import { displayOf } from "./available";
import { OutputFiles } from "./OutputFiles";
import { QueryResult } from "./QueryResult";
import "./tools.css";

/** A reply's tool calls, each folded to a line, and what they made. */
export function Steps({ steps, active }: { steps: Step[]; active: boolean }) {
  if (steps.length === 0) return null;
  return (
    <div className="steps">
      {steps.map((step) =>
        active && step.status === "awaiting_approval" ? (
          <Approval key={step.id} step={step} />
        ) : (
          <CollapsibleStep key={step.id} step={step} active={active} />
        ),
      )}
      <OutputFiles files={steps.flatMap(({ files }) => files)} />
    </div>
  );
}

function headline(step: Step, active: boolean): string {
  const { doing, done } = displayOf(step);
  const mayAct = isMcpCall(step) && !step.read_only;
  const doubt = mayAct ? ", and may have taken effect" : "";
  const unsure = `${step.title} was interrupted${doubt}`;
  switch (step.status) {
    case "complete":
      return done;
    case "failed":
      return `${step.title} failed`;
    case "declined":
      return `${step.title} was not allowed`;
    case "interrupted":
      return step.name === "rewrite_file" ? "Rewrote only the beginning of" : unsure;
    default:
      if (active) return doing;
      return step.status === "running" && mayAct ? unsure : `${step.title} was stopped`;
  }
}

function CollapsibleStep({ step, active }: { step: Step; active: boolean }) {
  const [open, setOpen] = useState(false);
  const Icon = ["failed", "interrupted"].includes(step.status) ? CircleAlert : displayOf(step).icon;
  const { query, url, file, table, expression } = step.arguments;
  // A sum is shown as it was understood.
  const isSum = displayOf(step).icon === Calculator && step.status === "complete";
  const sum = isSum ? step.result : expression;
  const subject = (isQuery(step) ? table : query) ?? url ?? file ?? sum;
  return (
    <div className="step" data-status={step.status}>
      <button type="button" className="fold" aria-expanded={open} onClick={() => setOpen(!open)}>
        <Icon />
        <span className={active && isUnfinished(step) ? "shimmer" : undefined}>
          {headline(step, active)}
        </span>
        {typeof subject === "string" && <span className="subject clipped">{subject}</span>}
        <ChevronRight />
      </button>
      {open && (
        <div className="step-details">
          <Arguments step={step} />
          {step.sources.map(({ title, url, text }) => (
            <div key={url} className="found">
              <a href={url} target="_blank" rel="noreferrer noopener">
                <span className="clipped">{title}</span>
                <small className="clipped">{url}</small>
              </a>
              {text && (
                <blockquote role="region" aria-label={`From ${title}`} tabIndex={0} dir="auto">
                  {text}
                </blockquote>
              )}
            </div>
          ))}
          {isQuery(step) && <QueryResult text={step.result} />}
          {!isQuery(step) && step.result && step.sources.length === 0 && (
            <Output text={step.result} />
          )}
        </div>
      )}
    </div>
  );
}

function Approval({ step }: { step: Step }) {
  const [answered, setAnswered] = useState(false);
  const Icon = displayOf(step).icon;
  const [server, tool] = step.name.split("__");
  const action = step.name === "web_search" ? "this web search" : "reading this page";
  const question = tool ? `Allow “${step.title}” on ${server}?` : `Allow ${action}?`;
  useEffect(() => announce(question), [question]);

  async function decide(approve: boolean) {
    setAnswered(true);
    const request = { params: { path: { call_id: step.id } }, body: { approve } };
    await api.POST("/api/tool-calls/{call_id}/decision", request).catch((error: unknown) => {
      setAnswered(false);
      throw error;
    });
  }

  return (
    <div className="approval" role="group" aria-label={question}>
      <p>
        <Icon /> {question}
      </p>
      <Arguments step={step} />
      <div className="buttons">
        <span className="aside">Nothing is sent until you allow it.</span>
        <button className="button" disabled={answered} onClick={() => toastOnError(decide(false))}>
          Deny
        </button>
        <button
          className="button primary"
          disabled={answered}
          onClick={() => toastOnError(decide(true))}
        >
          Allow
        </button>
      </div>
    </div>
  );
}

function Arguments({ step }: { step: Step }) {
  const { code } = step.arguments;
  if (step.name === "python" && typeof code === "string") {
    const longest = Math.max(2, ...Array.from(code.matchAll(/`+/g), ([run]) => run.length));
    const fence = "`".repeat(longest + 1);
    return <Markdown text={`${fence}python\n${code}\n${fence}`} />;
  }
  const show = (value: unknown) =>
    typeof value === "string" ? value : JSON.stringify(value, null, 2);
  const values = Object.entries(step.arguments);
  return <Facts className="arguments" facts={values.map(([name, value]) => [name, show(value)])} />;
}

export function Output({ text }: { text: string }) {
  return (
    <pre className="tool-output" role="region" aria-label="Output" tabIndex={0}>
      {text}
    </pre>
  );
}
