import capture from "./capture.worklet.ts?worker&url";
import { useLoudness } from "./state";

export const NEEDS_HTTPS =
  "Voice input is off here: browsers allow the microphone only over HTTPS or on localhost, and " +
  "this page came over plain HTTP. Ask your admin for an https:// address.";

const CAUSES: Record<string, string> = {
  NotAllowedError: "The microphone is blocked. Allow it for this site in your browser's settings.",
  NotFoundError: "No microphone was found.",
  NotReadableError: "The microphone cannot be opened. Another program may be using it.",
};

interface Listener {
  sound(chunk: ArrayBuffer): void;
  lost(): void;
}

/** Listens until `signal` is aborted. What it throws can be shown. */
export async function openMicrophone(listener: Listener, signal: AbortSignal): Promise<void> {
  // Now, while the click still counts as permission. Larger buffers drop less on a busy machine.
  const context = new AudioContext({ latencyHint: "playback" });
  const whenAborted = (end: () => unknown) =>
    signal.aborted ? void end() : signal.addEventListener("abort", end);
  whenAborted(() => context.close());
  const audio = { channelCount: 1, echoCancellation: true, noiseSuppression: true };
  const [stream] = await Promise.all([
    navigator.mediaDevices.getUserMedia({ audio }).then(
      (granted) => {
        for (const track of granted.getTracks()) {
          track.onended = () => listener.lost();
          whenAborted(() => track.stop());
        }
        return granted;
      },
      ({ name, message }: DOMException) => Promise.reject(new Error(CAUSES[name] ?? message)),
    ),
    context.audioWorklet.addModule(capture),
  ]);
  signal.throwIfAborted();

  const mono = { channelCount: 1, channelCountMode: "explicit" } as const;
  const node = new AudioWorkletNode(context, "capture", mono);
  node.port.onmessage = ({ data }: MessageEvent<ArrayBuffer>) => {
    if (signal.aborted) return;
    useLoudness.setState(loudness(new Int16Array(data)));
    listener.sound(data);
  };
  // It puts out silence. Safari runs only the nodes that lead to the speakers.
  context.createMediaStreamSource(stream).connect(node).connect(context.destination);
}

function loudness(samples: Int16Array): number {
  const peak = samples.reduce((most, sample) => Math.max(most, Math.abs(sample)), 0);
  return Math.sqrt(peak / 32768);
}
