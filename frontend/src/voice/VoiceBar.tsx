import { Check, Mic, MicOff, X } from "lucide-react";
import { useEffect } from "react";
import { useSession } from "../api/client";
import { isActive, type Thread } from "../chat/threads";
import { ErrorNotice } from "../ui/ErrorNotice";
import { IconButton } from "../ui/IconButton";
import { cancelDictation, finishDictation, stopListening } from "./listening";
import { readNewReplies, stopReading } from "./readAloud";
import { useLoudness, useVoice } from "./state";
import "./voice.css";

/** Above the composer. Voice belongs to the open chat, and ends when that is left. */
export function VoiceBar({ thread }: { thread: Thread }) {
  const allowed = useSession(({ features }) => features.voice);
  const voice = useVoice();
  const { listening, readingId, muted, loading, error } = voice;
  useEffect(() => {
    if (!allowed) return;
    const unsubscribe = readNewReplies();
    return () => {
      unsubscribe();
      stopListening();
      stopReading();
      dismiss();
    };
  }, [allowed]);
  const [state, title, hint] = describe(voice, thread.messages.some(isActive));

  return (
    <>
      {error && (
        <ErrorNotice action={<IconButton icon={X} label="Dismiss" onClick={dismiss} />}>
          {error}
        </ErrorNotice>
      )}
      {(listening ?? readingId) && (
        <section className="voice-bar" aria-label="Voice" data-state={state}>
          <LevelMeter live={state === "listening"} />
          <div>
            {/* A screen reader that spoke each change would talk into the microphone. */}
            <p role={loading ? "status" : undefined}>{title}</p>
            {loading?.downloaded == null ? (
              hint && <small>{hint}</small>
            ) : (
              <progress aria-label="Download" value={loading.downloaded} />
            )}
          </div>
          {listening === "dictate" && (
            <>
              <IconButton icon={X} label="Cancel dictation" onClick={cancelDictation} />
              <button className="button primary" autoFocus onClick={finishDictation}>
                <Check /> Done
              </button>
            </>
          )}
          {listening === "converse" && (
            <>
              <IconButton
                icon={muted ? MicOff : Mic}
                label="Mute"
                aria-pressed={muted}
                onClick={() => useVoice.setState({ muted: !muted })}
              />
              <button className="button" autoFocus onClick={stopListening}>
                End
              </button>
            </>
          )}
          {!listening && (
            <button className="button" onClick={stopReading}>
              Stop reading
            </button>
          )}
        </section>
      )}
    </>
  );
}

function dismiss(): void {
  useVoice.setState({ error: "" });
}

function describe(
  { listening, stage, muted, loading, playing, readingId }: ReturnType<typeof useVoice.getState>,
  replying: boolean,
): [look: "busy" | "listening" | "speaking" | "muted", title: string, hint?: string] {
  const hearing = listening !== null && stage !== "transcribing";
  if (listening && stage === "opening") return ["busy", "Waiting for the microphone"];
  if (loading) {
    const { downloaded } = loading;
    const title =
      downloaded === null
        ? "Loading the speech model"
        : `Downloading the speech model: ${Math.floor(100 * downloaded)}%`;
    return [hearing ? "listening" : "busy", title, hearing ? "You can already speak." : undefined];
  }
  if (!listening) return playing ? ["speaking", "Reading aloud"] : ["busy", "Starting to read"];
  if (stage === "transcribing") return ["busy", "Transcribing"];
  if (listening === "dictate" || stage === "hearing") return ["listening", "Listening"];
  if (playing) return ["speaking", "Speaking", muted ? "You are muted." : "Talk to interrupt."];
  if (replying || readingId) return ["busy", "Thinking"];
  return muted ? ["muted", "Muted"] : ["listening", "Listening", "Pause to send."];
}

/** Glows with the person's voice. */
function LevelMeter({ live }: { live: boolean }) {
  const loudness = useLoudness();
  return (
    <span className="level-meter" aria-hidden>
      <span style={{ scale: live ? 0.6 + 0.6 * loudness : undefined }} />
    </span>
  );
}
