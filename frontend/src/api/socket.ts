/** The tab's one websocket: it reconnects by itself, and knows why it cannot. */
import { create } from "zustand";
import { refreshSession } from "./client";
import type { ClientMessage, Outage, ServerEvent } from "./types";
import { appUrl } from "./url";

/** "blocked": HTTP gets through but websockets do not. */
export type Connection = "connecting" | "open" | "offline" | "blocked";

export const useConnection = create<Connection>(() => "connecting");

/** What the server was doing without at the last ping. */
export const useOutages = create<{ outages: Outage[] }>(() => ({ outages: [] }));

/** A socket that is silent for a whole heartbeat after opening or after a ping is given up. */
const HEARTBEAT_MS = 10_000;
const SIGNED_OUT = 4401;
const MAX_MESSAGE_BYTES = 8 << 20;

/** The server hangs up on a larger message, and would again after each reconnection. */
export function fitsSocket(message: ClientMessage): boolean {
  return new Blob([JSON.stringify(message)]).size <= MAX_MESSAGE_BYTES;
}

export class Socket {
  private socket?: WebSocket;
  private timer?: number;
  private failures = 0;
  private refusals = 0;
  private readonly ended = new AbortController();

  constructor(private readonly onEvent: (event: ServerEvent) => void) {
    const { signal } = this.ended;
    const reconnectNow = () => this.socket ?? this.connect();
    addEventListener("online", reconnectNow, { signal });
    addEventListener("focus", reconnectNow, { signal });
    addEventListener("offline", () => void this.recover(), { signal });
    this.connect();
  }

  /** Says whether the message went out. */
  send(message: ClientMessage): boolean {
    if (this.socket?.readyState !== WebSocket.OPEN) return false;
    this.socket.send(JSON.stringify(message));
    return true;
  }

  close(): void {
    this.ended.abort();
    this.drop();
    useConnection.setState("connecting");
  }

  private connect(): void {
    this.drop();
    const socket = (this.socket = new WebSocket(appUrl("ws").replace(/^http/, "ws")));
    let heard = false;
    socket.onopen = () => {
      heard = true;
      this.refusals = 0;
      useConnection.setState("open");
      this.send({ type: "ping" });
    };
    socket.onmessage = ({ data }: MessageEvent<string>) => {
      heard = true;
      this.failures = 0;
      const event = JSON.parse(data) as ServerEvent;
      if (event.type === "pong") useOutages.setState({ outages: event.outages });
      else this.onEvent(event);
    };
    socket.onclose = ({ code }) => {
      // Another tab may be about to receive a new cookie, after a change of password.
      const pause = code === SIGNED_OUT ? 1000 : 0;
      this.drop();
      this.timer = window.setTimeout(() => void this.recover(), pause);
    };
    this.timer = window.setInterval(() => {
      if (!heard || !this.send({ type: "ping" })) void this.recover();
      heard = false;
    }, HEARTBEAT_MS);
  }

  private drop(): void {
    clearInterval(this.timer);
    if (this.socket) this.socket.onopen = this.socket.onmessage = this.socket.onclose = null;
    this.socket?.close();
    this.socket = undefined;
    useOutages.setState({ outages: [] });
    if (useConnection.getState() === "open") useConnection.setState("connecting");
  }

  private async recover(): Promise<void> {
    this.drop();
    // Asking for the session tells an outage from a refused socket, and notices a sign-out.
    const reachable = await refreshSession().then(
      () => true,
      () => false,
    );
    if (this.ended.signal.aborted || this.socket) return;
    this.refusals = reachable ? this.refusals + 1 : 0;
    const blocked = this.refusals >= 3;
    useConnection.setState(blocked ? "blocked" : reachable ? "connecting" : "offline");
    const pause = Math.min(200 * 2 ** this.failures++, blocked ? 30_000 : 2000);
    clearTimeout(this.timer);
    this.timer = window.setTimeout(() => this.connect(), pause * (0.75 + Math.random() / 2));
  }
}
