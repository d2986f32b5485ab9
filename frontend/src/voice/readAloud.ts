/** Reads a reply aloud, keeping up with it while it is written. */
import { isActive, openThread, useThreads } from "../chat/threads";
import { play, silence, wakePlayer } from "./player";
import { Line } from "./socket";
import { chosen, useVoice } from "./state";

let current: { line: Line; unsubscribe: () => void } | undefined;

export function read(id: string): void {
  stopReading();
  wakePlayer();
  let heard = Promise.resolve();
  const line: Line = new Line("read", {
    sound(samples) {
      heard = play(samples);
      useVoice.setState({ sounding: true });
    },
    event: () => void heard.then(() => current?.line === line && stopReading()),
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
    if (reply.content !== sent) line.send({ type: "text", text: reply.content.slice(sent.length) });
    sent = reply.content;
    state = isActive(reply) ? "following" : "whole";
    if (state === "whole") line.send({ type: "end" });
  }

  current = { line, unsubscribe: useThreads.subscribe(follow) };
  useVoice.setState({ readingId: id, error: "" });
  follow();
}

export function stopReading(): void {
  current?.line.close();
  current?.unsubscribe();
  current = undefined;
  silence();
  useVoice.setState({ readingId: null, sounding: false });
}

/** Reads each reply that starts from now on, if hands-free or so chosen. Returns how to stop. */
export function readNewReplies(): () => void {
  const running = () => openThread()?.messages.find(isActive)?.id;
  let last = running();
  function look() {
    const { listening, readingId } = useVoice.getState();
    const id = running();
    if (id === last || (id && readingId)) return; // A queued reply waits for the one before.
    last = id;
    if (id && (listening ? listening === "converse" : chosen("read-replies"))) read(id);
  }
  const subscriptions = [useThreads.subscribe(look), useVoice.subscribe(look)];
  return () => subscriptions.forEach((unsubscribe) => unsubscribe());
}
