/** Reads a reply aloud, keeping up with it while it is written. */
import { isActive, openThread, useThreads } from "../chat/threads";
import { play, resumeAudio, stopPlayback } from "./player";
import { VoiceSocket } from "./socket";
import { useVoice, voicePreference } from "./state";

let current: { socket: VoiceSocket; unsubscribe: () => void } | undefined;

export function readAloud(id: string): void {
  stopReading();
  resumeAudio();
  let heard = Promise.resolve();
  const socket: VoiceSocket = new VoiceSocket("read", {
    sound(samples) {
      heard = play(samples);
      useVoice.setState({ playing: true });
    },
    event: () => void heard.then(() => current?.socket === socket && stopReading()),
    failed: stopReading,
  });

  let sent = "";
  let state: "new" | "following" | "whole" = "new";
  function follow() {
    const reply = openThread()?.messages.find((message) => message.id === id);
    // Withdrawn, off the screen, or stopped by the person.
    if (!reply?.content.startsWith(sent) || (state === "following" && reply.status === "stopped"))
      return stopReading();
    if (state === "whole") return;
    if (reply.content !== sent)
      socket.send({ type: "text", text: reply.content.slice(sent.length) });
    sent = reply.content;
    state = isActive(reply) ? "following" : "whole";
    if (state === "whole") socket.send({ type: "end" });
  }

  current = { socket, unsubscribe: useThreads.subscribe(follow) };
  useVoice.setState({ readingId: id, error: "" });
  follow();
}

export function stopReading(): void {
  current?.socket.close();
  current?.unsubscribe();
  current = undefined;
  stopPlayback();
  useVoice.setState({ readingId: null, playing: false });
}

/** Reads each reply that starts from now on, if hands-free or so chosen. Returns how to stop. */
export function readNewReplies(): () => void {
  const running = () => openThread()?.messages.find(isActive)?.id;
  let last = running();
  function check() {
    const { listening, readingId } = useVoice.getState();
    const id = running();
    if (id === last || (id && readingId)) return; // A queued reply waits for the one before.
    last = id;
    if (id && (listening ? listening === "converse" : voicePreference("read-replies")))
      readAloud(id);
  }
  const subscriptions = [useThreads.subscribe(check), useVoice.subscribe(check)];
  return () => subscriptions.forEach((unsubscribe) => unsubscribe());
}
