import { ArrowUp, ListEnd, SlidersHorizontal, Square } from "lucide-react";
import { useEffect, useRef, type ClipboardEvent } from "react";
import { backendOf } from "../chat/backends";
import { clearDraft, draftKey, draftText, setDraft, useDraft } from "../chat/drafts";
import { modelOf, useModels } from "../chat/models";
import { useSavedNewChatOptions } from "../chat/newChatOptions";
import { warm } from "../chat/saved";
import { isActive, threadById, type Thread } from "../chat/threads";
import { addAttachments, clearAttachments, filesOf, useAttachments } from "../files/attachments";
import { pastedFiles, textFile } from "../files/input";
import { uploadError } from "../files/uploads";
import { ToolMenu } from "../tools/ToolMenu";
import { AutosizeTextarea } from "../ui/AutosizeTextarea";
import { showDialog } from "../ui/Dialog";
import { ErrorNotice } from "../ui/ErrorNotice";
import { refocusComposer } from "../ui/focus";
import { IconButton } from "../ui/IconButton";
import { hasTouchKeyboard } from "../ui/layout";
import { toast, toastOnError } from "../ui/toasts";
import { finishDictation } from "../voice/listening";
import { useVoice } from "../voice/state";
import { ListenButtons } from "../voice/VoiceButtons";
import { Attachments, AttachMenu } from "./Attachments";
import { ThinkSwitch } from "./ThinkSwitch";
import "./composer.css";

const REWARM_MS = 60_000;
/** A paste that would take most of the context becomes a file. */
const PASTED_CHARACTERS_PER_TOKEN = 3;
const UNREADABLE = "Remove the files that could not be read, then send.";

interface Props {
  thread: Thread;
  onSend: () => void;
  onEdit: (messageId: string) => void;
}

export function Composer({ thread, onSend, onEdit }: Props) {
  const key = draftKey(thread);
  const { text, refusal, tooLong } = useDraft(key);
  const uploads = useAttachments(key);
  const files = filesOf(uploads);
  const uploading = uploads.some(({ file, error }) => !file && !error);
  const warmedAt = useRef(0);
  const backend = backendOf(thread.kind);
  const running = thread.messages.find(isActive);
  const { temperature, top_p, max_tokens } = thread.settings;
  const dictating = useVoice(({ listening }) => listening === "dictate");
  const blank = !text.trim() && uploads.length === 0;
  useSavedNewChatOptions(thread);

  // The engine reads the files while the person types. Another model, or thinking, reads anew.
  const fileIds = files.flatMap(({ id, status }) => (status === "failed" ? [] : id)).join(" ");
  const { model, think, tool } = thread.settings;
  const idle = !running;
  useEffect(() => {
    const now = threadById(thread.id);
    if (now && fileIds && idle) warm(now, fileIds.split(" "));
  }, [thread.id, fileIds, idle, model, think, tool]);

  function type(typed: string) {
    if (!text || Date.now() - warmedAt.current > REWARM_MS) {
      warmedAt.current = Date.now();
      warm(thread, fileIds.split(" ").filter(Boolean));
    }
    setDraft(key, { text: typed });
  }

  function send() {
    if (dictating) return finishDictation();
    if (blank || uploading) return;
    if (uploads.some(uploadError)) return toast(UNREADABLE);
    const defaultPrompt = files.every(({ kind }) => kind === "image")
      ? "Describe this."
      : "Summarise this.";
    backend.send(thread, text.trim() ? text : defaultPrompt, files);
    clearAttachments(key);
    clearDraft(key);
    onSend();
    refocusComposer();
  }

  function paste(event: ClipboardEvent) {
    const context = modelOf(thread, useModels.getState())?.context_length ?? Infinity;
    const pasted = pastedFiles(event, PASTED_CHARACTERS_PER_TOKEN * context);
    if (pasted.length === 0) return;
    event.preventDefault();
    addAttachments(key, pasted);
  }

  function attachText() {
    // The text stays until the file has arrived, in case it does not.
    addAttachments(key, [textFile(text)], () => draftText(key) === text && clearDraft(key));
    setDraft(key, { text });
    refocusComposer();
  }

  function stop() {
    if (running) toastOnError(backend.stop(thread, running));
    refocusComposer();
  }

  return (
    <>
      {refusal && (
        <ErrorNotice
          action={
            tooLong && (
              <button className="button" onClick={attachText}>
                Attach as a file
              </button>
            )
          }
        >
          {refusal}
        </ErrorNotice>
      )}
      <form
        className={thread.kind === "temporary" ? "composer temporary" : "composer"}
        onSubmit={(event) => {
          event.preventDefault();
          send();
        }}
      >
        <Attachments thread={thread} />
        <AttachMenu thread={thread} />
        <IconButton
          icon={SlidersHorizontal}
          label="Reply settings"
          className={(temperature ?? top_p ?? max_tokens) === null ? "" : "changed"}
          onClick={() => showDialog(import("../settings/SamplingDialog"), { thread })}
        />
        <ThinkSwitch thread={thread} />
        <ToolMenu thread={thread} />
        <AutosizeTextarea
          id="composer"
          aria-label="Message"
          placeholder={running ? "Queue a message" : "Ask anything"}
          value={text}
          readOnly={dictating}
          focused={!hasTouchKeyboard()}
          onChange={(event) => type(event.target.value)}
          onPaste={paste}
          onKeyDown={(event) => {
            if (event.key !== "ArrowUp" || text || running) return;
            event.preventDefault();
            onEdit(thread.messages.findLast(({ role }) => role === "user")?.id ?? "");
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
            disabled={blank || uploading || dictating}
          />
        )}
      </form>
    </>
  );
}
