/** What moderators can read of a person's text outside their chats, where no message can say so. */
import { EyeOff, Flag } from "lucide-react";
import { useCallback } from "react";
import { api, data } from "../api/client";
import { ErrorNotice } from "../ui/ErrorNotice";
import { Note } from "../ui/Note";
import { useLoaded } from "../ui/useLoaded";
import "./moderation.css";
import { redactionsIn } from "./redaction";

const loadCases = async () => (await data(api.GET("/api/cases"))).items;

/** What the policy does with saved instructions: the person's own, or a project's. */
export function InstructionsNotice({ text, projectId }: { text: string; projectId?: string }) {
  const load = useCallback(
    async () => (text ? Promise.all([loadCases(), redactionsIn(text)]) : undefined),
    [text],
  );
  const [cases = [], redactions = []] = useLoaded(load).data ?? [];
  const flag = cases.find(
    ({ source, project_id }) => source === "instructions" && project_id === (projectId ?? null),
  );
  return (
    <>
      {flag && (
        <p className="aside-note" role="status">
          <Flag /> <span>{flag.reason}</span>
        </p>
      )}
      {redactions.length > 0 && (
        <Note icon={EyeOff} role="status">
          They are saved whole, but your policy keeps this from the model:{" "}
          {redactions.map(({ text }) => `“${text}”`).join(", ")}.
        </Note>
      )}
    </>
  );
}

export function Cases() {
  const { data: cases, error } = useLoaded(loadCases);
  if (!cases?.length) return error && <ErrorNotice>{error}</ErrorNotice>;
  return (
    <section className="cases">
      <h3>What moderators can read</h3>
      <p className="hint">Besides the messages that are marked in your chats.</p>
      <ul className="excerpts">
        {cases.map(({ id, created_at, reason, text }) => (
          <li key={id}>
            <p className="hint">
              {new Date(created_at).toLocaleDateString()}: {reason}
            </p>
            <p className="excerpt" dir="auto">
              {text}
            </p>
          </li>
        ))}
      </ul>
    </section>
  );
}
