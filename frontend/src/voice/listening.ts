/** The microphone's two uses: dictating into the draft, and conversing hands-free. */
import type { VoiceEvent } from "../api/types";
import { backendOf } from "../chat/backends";
import { draftKey, draftText, setDraft } from "../chat/drafts";
import { warm } from "../chat/saved";
import { isActive, openThread } from "../chat/threads";
import { refocusComposer } from "../ui/focus";
import { errorMessage, toast, toastOnError } from "../ui/toasts";
import { NEEDS_HTTPS, openMicrophone } from "./microphone";
import { resumeAudio, setPaused } from "./player";
import { stopReading } from "./readAloud";
import { VoiceSocket } from "./socket";
import { useVoice } from "./state";

let current: { socket: VoiceSocket; microphone: AbortController; undo?: () => void } | undefined;

export function dictate(): void {
  const thread = openThread();
  if (!thread) return;
  const typed = draftText(draftKey(thread));
  const write = (said: string) => {
    const now = openThread();
    const gap = said && /\S$/.test(typed) ? " " : "";
    if (now?.id === thread.id) setDraft(draftKey(now), { text: typed + gap + said });
  };
  const onEvent = (event: VoiceEvent) => {
    if (event.type !== "heard") return;
    write(event.text);
    if (!event.final) return;
    stopListening();
    refocusComposer();
    if (!event.text) toast("No speech was heard.");
  };
  listen("dictate", onEvent, () => write(""));
}

/** The last words are still to come. */
export function finishDictation(): void {
  if (useVoice.getState().stage === "opening") return stopListening();
  current?.microphone.abort();
  current?.socket.send({ type: "end" });
  useVoice.setState({ stage: "transcribing" });
}

export function cancelDictation(): void {
  current?.undo?.();
  stopListening();
  refocusComposer();
}

export function converse(): void {
  resumeAudio();
  listen("converse", (event) => {
    if (event.type === "speech") {
      // Only a pause, so far: it may have been a cough.
      setPaused(true);
      useVoice.setState({ stage: "hearing" });
      const thread = openThread();
      if (thread) warm(thread);
    } else if (event.type === "pause") {
      useVoice.setState({ stage: "transcribing" });
    } else if (event.type === "heard" && event.final) {
      if (event.text) toastOnError(say(event.text));
      setPaused(false);
      useVoice.setState({ stage: "waiting" });
    }
  });
}

/** Sends the words in place of whatever was being answered. */
async function say(text: string): Promise<void> {
  const thread = openThread();
  if (!thread) return;
  const backend = backendOf(thread.kind);
  const running = thread.messages.filter(isActive);
  stopReading();
  const stops = running.map((reply) => backend.stop(thread, reply));
  backend.send(openThread() ?? thread, text);
  await Promise.all(stops);
}

export function stopListening(): void {
  if (!current) return;
  current.microphone.abort();
  current.socket.close();
  current = undefined;
  stopReading();
  setPaused(false);
  useVoice.setState({ listening: null });
}

function listen(
  purpose: "dictate" | "converse",
  event: (event: VoiceEvent) => void,
  undo?: () => void,
): void {
  if (!isSecureContext) return useVoice.setState({ error: NEEDS_HTTPS });
  stopListening();
  stopReading();
  const microphone = new AbortController();
  const socket = new VoiceSocket(purpose, { event, failed: stopListening });
  current = { socket, microphone, undo };
  useVoice.setState({ listening: purpose, stage: "opening", muted: false, error: "" });

  function fail(error: string) {
    if (microphone.signal.aborted) return;
    stopListening();
    useVoice.setState({ error });
  }
  const listener = {
    // Silence, rather than nothing, lets a sentence that was under way end.
    sound: (chunk: ArrayBuffer) =>
      socket.send(useVoice.getState().muted ? new ArrayBuffer(chunk.byteLength) : chunk),
    lost: () => fail("The microphone was disconnected."),
  };
  openMicrophone(listener, microphone.signal).then(
    () => useVoice.setState({ stage: "waiting" }),
    (error: unknown) => fail(errorMessage(error)),
  );
}
