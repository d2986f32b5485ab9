/** Shows an author what their policy would remove from a text, while they can still change it. */
import { api, ApiError, data, hasCode } from "../api/client";
import type { components } from "../api/schema";
import { closeDialog, Dialog, openDialog, useDialogs } from "../ui/Dialog";
import "./moderation.css";

type Redaction = components["schemas"]["Redaction"];
type Verb = "Send" | "Save";

const MAX_SHOWN = 600;
/** The web server holds a larger request in a file. */
const BYTES_IN_MEMORY = 90_000;
/** The longest that a temporary chat's message is out of sight while it is checked. */
const CHECK_TIMEOUT_MS = 8000;

export async function redactionsIn(text: string, signal?: AbortSignal): Promise<Redaction[]> {
  return (await data(api.POST("/api/redactions", { body: { text }, signal }))).items;
}

/** Fails with the code `declined` if something would be removed and the author does not agree. */
export async function confirmRedaction(
  text: string,
  verb: Verb = "Send",
  signal?: AbortSignal,
): Promise<void> {
  const redactions = await redactionsIn(text, signal);
  if (redactions.length === 0 || (await ask(redactions, verb))) return;
  const kinds = [...new Set(redactions.map(({ label }) => label))].join(", ");
  const outcome = verb === "Send" ? "Not sent" : "Not saved";
  throw new ApiError("declined", `${outcome}. Your policy would remove part of it: ${kinds}.`);
}

/** A temporary chat's tab keeps the text whole, so where nobody can be asked, nothing is lost. */
export async function confirmTemporary(text: string): Promise<void> {
  if (new Blob([JSON.stringify(text)]).size > BYTES_IN_MEMORY) return;
  await confirmRedaction(text, "Send", AbortSignal.timeout(CHECK_TIMEOUT_MS)).catch(
    (error: unknown) => {
      if (!hasCode(error, "unreachable")) throw error;
    },
  );
}

function ask(redactions: Redaction[], verb: Verb): Promise<boolean> {
  return new Promise((answer) => {
    const agree = () => {
      answer(true);
      closeDialog();
    };
    const dialog = <RedactionDialog redactions={redactions} verb={verb} agree={agree} />;
    openDialog(dialog);
    // However else the dialog closes, the text stays with its author.
    const unsubscribe = useDialogs.subscribe(({ stack }) => {
      if (stack.includes(dialog)) return;
      unsubscribe();
      answer(false);
    });
  });
}

interface Props {
  redactions: Redaction[];
  verb: Verb;
  agree: () => void;
}

function RedactionDialog({ redactions, verb, agree }: Props) {
  return (
    <Dialog title="Part of this would be removed">
      <div className="form">
        <p>Your organisation’s policy removes what is marked.</p>
        <ul className="excerpts">
          {redactions.map(({ label, before, text, after }, place) => (
            <li key={place}>
              <p className="hint">{label}</p>
              <p className="excerpt" dir="auto">
                {before}
                <mark>{text.length > MAX_SHOWN ? abridged(text) : text}</mark>
                {after}
              </p>
            </li>
          ))}
        </ul>
        <div className="buttons">
          <button className="button" onClick={closeDialog} data-autofocus>
            Edit
          </button>
          <button className="button primary" onClick={agree}>
            {verb} redacted
          </button>
        </div>
      </div>
    </Dialog>
  );
}

function abridged(text: string): string {
  return `${text.slice(0, MAX_SHOWN / 2)} … ${text.slice(-MAX_SHOWN / 2)}`;
}
