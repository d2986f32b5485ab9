import { ArrowUp, ListEnd, SlidersHorizontal, Square } from "lucide-react";
import { useRef } from "react";
import { backendOf } from "../chat/backend";
import { draftKey, setDraft, useDraft } from "../chat/drafts";
import { warm } from "../chat/saved";
import { isActive, type Thread } from "../chat/threads";
import { showDialog } from "../shell/dialogs";
import { hasTouchKeyboard } from "../shell/layout";
import { restFocus } from "../shell/shortcuts";
import { useEditing } from "../thread/UserMessage";
import { ToolMenu } from "../tools/ToolMenu";
import { ErrorNotice } from "../ui/ErrorNotice";
import { IconButton } from "../ui/IconButton";
import { attempt } from "../ui/toasts";
import { finishDictation } from "../voice/listening";
import { useVoice } from "../voice/state";
import { ListenButtons } from "../voice/VoiceButtons";
import "./composer.css";
import { GrowingText } from "./GrowingText";

const REWARM_MS = 60_000;

export function Composer({ thread, onSend }: { thread: Thread; onSend: () => void }) {
  const key = draftKey(thread);
  const { text, refusal } = useDraft(key);
  const warmedAt = useRef(0);
  const backend = backendOf(thread.kind);
  const running = thread.messages.find(isActive);
  const { temperature, top_p, max_tokens } = thread.settings;
  const dictating = useVoice(({ listening }) => listening === "dictate");
  const blank = !text.trim();

  function type(typed: string) {
    if (!text || Date.now() - warmedAt.current > REWARM_MS) {
      warmedAt.current = Date.now();
      warm(thread);
    }
    setDraft(key, { text: typed });
  }

  function send() {
    if (dictating) return finishDictation();
    if (blank) return;
    backend.send(thread, text);
    setDraft(key, { text: "" });
    onSend();
    restFocus();
  }

  function stop() {
    if (running) attempt(backend.stop(thread, running));
    restFocus();
  }

  return (
    <>
      {refusal && <ErrorNotice>{refusal}</ErrorNotice>}
      <form
        className={thread.kind === "temporary" ? "composer temporary" : "composer"}
        onSubmit={(event) => {
          event.preventDefault();
          send();
        }}
      >
        <IconButton
          icon={SlidersHorizontal}
          label="Reply settings"
          className={(temperature ?? top_p ?? max_tokens) === null ? "" : "changed"}
          onClick={() => showDialog("SamplingDialog", { thread })}
        />
        <ToolMenu thread={thread} />
        <GrowingText
          id="composer"
          aria-label="Message"
          placeholder={running ? "Queue a message" : "Ask anything"}
          value={text}
          readOnly={dictating}
          focused={!hasTouchKeyboard()}
          onChange={(event) => type(event.target.value)}
          onKeyDown={(event) => {
            if (event.key !== "ArrowUp" || text || running) return;
            event.preventDefault();
            useEditing.setState(thread.messages.findLast(({ role }) => role === "user")?.id ?? "");
          }}
        />
        <ListenButtons blank={blank && !running} />
        {running && <IconButton icon={Square} label="Stop" className="stop" onClick={stop} />}
        {!(running && blank) && (
          <IconButton
            type="submit"
            icon={running ? ListEnd : ArrowUp}
            label={running ? "Queue" : "Send"}
            className="send"
            disabled={blank || dictating}
          />
        )}
      </form>
    </>
  );
}
