/** A voice socket. It reports a model's loading and any failure by itself. */
import type { VoiceEvent, VoiceMessage } from "../api/types";
import { appUrl } from "../api/url";
import { useVoice, voicePreference } from "./state";

const BROKEN = "The connection for voice broke, or this network blocks websockets. Try again.";

interface Listener {
  event(event: VoiceEvent): void;
  sound?(samples: Int16Array): void;
  failed(): void;
}

export class VoiceSocket {
  private readonly socket: WebSocket;
  private readonly unsent: (string | ArrayBuffer)[] = [];
  private loading = false;

  constructor(
    purpose: "dictate" | "converse" | "read",
    private readonly listener: Listener,
  ) {
    const query = new URLSearchParams({ voice: purpose, speaker: voicePreference("speaker") });
    this.socket = new WebSocket(appUrl(`ws?${query}`).replace(/^http/, "ws"));
    this.socket.binaryType = "arraybuffer";
    this.socket.onopen = () => this.unsent.splice(0).forEach((data) => this.socket.send(data));
    this.socket.onclose = () => this.fail(BROKEN);
    this.socket.onmessage = ({ data }: MessageEvent<string | ArrayBuffer>) => {
      if (typeof data === "string") this.receive(JSON.parse(data) as VoiceEvent);
      else listener.sound?.(new Int16Array(data));
    };
  }

  send(message: VoiceMessage | ArrayBuffer): void {
    const data = message instanceof ArrayBuffer ? message : JSON.stringify(message);
    if (this.socket.readyState === WebSocket.CONNECTING) this.unsent.push(data);
    else if (this.socket.readyState === WebSocket.OPEN) this.socket.send(data);
  }

  close(): void {
    this.socket.onmessage = this.socket.onclose = null;
    this.socket.close();
    if (this.loading) useVoice.setState({ loading: null });
  }

  private receive(event: VoiceEvent): void {
    if (event.type === "error") return this.fail(event.message);
    if (event.type === "loading" || event.type === "ready") {
      this.loading = event.type === "loading";
      return useVoice.setState({ loading: event.type === "loading" ? event : null });
    }
    if (event.type === "done") this.close();
    this.listener.event(event);
  }

  private fail(error: string): void {
    this.close();
    this.listener.failed();
    useVoice.setState({ error });
  }
}
