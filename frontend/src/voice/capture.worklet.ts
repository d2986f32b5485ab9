/** Turns the microphone's sound, at whatever rate, into chunks of 16-bit samples at 16 kHz. */
declare const sampleRate: number;
declare class AudioWorkletProcessor {
  readonly port: MessagePort;
}
declare function registerProcessor(name: string, processor: new () => AudioWorkletProcessor): void;

const STEP = sampleRate / 16_000;
const CHUNK = 1024;

class Capture extends AudioWorkletProcessor {
  private readonly chunk = new Int16Array(CHUNK);
  private length = 0;
  /** Each sample is the mean of the stretch of input that it covers. */
  private sum = 0;
  private covered = 0;

  process([input]: Float32Array[][]): boolean {
    for (const sample of input?.[0] ?? []) {
      let left = 1;
      while (this.covered + left >= STEP) {
        const part = STEP - this.covered;
        this.add((this.sum + part * sample) / STEP);
        left -= part;
        this.sum = this.covered = 0;
      }
      this.sum += left * sample;
      this.covered += left;
    }
    return true;
  }

  private add(sample: number): void {
    this.chunk[this.length++] = 32767 * Math.max(-1, Math.min(sample, 1));
    if (this.length < CHUNK) return;
    this.port.postMessage(this.chunk.buffer);
    this.length = 0;
  }
}

registerProcessor("capture", Capture);

export {};
