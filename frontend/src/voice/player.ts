/** Plays pieces of speech one after another, without a gap. */
const RATE = 24_000;

let context: AudioContext | undefined;
const sources = new Set<AudioBufferSourceNode>();
let endsAt = 0;
let paused = false;

/** Phones let sound start only from a touch, so call this in one. */
export function resumeAudio(): AudioContext {
  context ??= new AudioContext();
  if (!paused) void context.resume();
  return context;
}

/** Resolves when the piece has been heard, or silenced. */
export function play(samples: Int16Array): Promise<void> {
  const output = resumeAudio();
  const buffer = output.createBuffer(1, samples.length, RATE);
  buffer.getChannelData(0).set(Float32Array.from(samples, (sample) => sample / 32768));
  const source = new AudioBufferSourceNode(output, { buffer });
  source.connect(output.destination);
  const startsAt = Math.max(endsAt, output.currentTime);
  source.start(startsAt);
  endsAt = startsAt + buffer.duration;
  sources.add(source);
  return new Promise((heard) => {
    source.onended = () => {
      sources.delete(source);
      heard();
    };
  });
}

export function stopPlayback(): void {
  for (const source of sources) source.stop();
  endsAt = 0;
}

/** Pauses in mid-word, or goes on from there. */
export function setPaused(pause: boolean): void {
  paused = pause;
  void (paused ? context?.suspend() : context?.resume());
}
