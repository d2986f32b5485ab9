/** The typed REST client. Every failure is thrown as an `ApiError` whose message can be shown. */
import createClient from "openapi-fetch";
import { create } from "zustand";
import type { paths } from "./schema";
import type { Session } from "./types";
import { appUrl } from "./url";

export class ApiError extends Error {
  constructor(
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}

const UNREACHABLE = "Hearth cannot be reached. Check your connection and try again.";

export function hasCode(error: unknown, ...codes: string[]): error is ApiError {
  return error instanceof ApiError && codes.includes(error.code);
}

/** Reads our own `{code, message}`, or explains an answer that came from a proxy. */
export function errorOf(status: number, body: string): ApiError {
  try {
    const { code, message } = JSON.parse(body) as Record<string, unknown>;
    if (typeof code === "string" && typeof message === "string") return new ApiError(code, message);
  } catch {
    // Not JSON: only the status can tell.
  }
  if ([0, 502, 503, 504].includes(status)) return new ApiError("unreachable", UNREACHABLE);
  if (status === 413) return new ApiError("too_long", "That is larger than the server accepts.");
  return new ApiError("unexpected", `The server answered with error ${status}.`);
}

export const useSession = create<Session>(() => ({
  user: null,
  csrf_token: "",
  needs_setup: false,
  public_shares: false,
  features: { sharing: true, temporary_chats: true, self_deletion: true, voice: true },
  retention_days: null,
  second_factor: false,
  providers: [],
  sign_in_error: "",
  password_reset: false,
}));

let sessionChange: Promise<unknown> = Promise.resolve();

/** Marks a call that replaces the session's cookie. Until it ends, the old one looks signed out. */
export function changingSession<T>(call: Promise<T>): Promise<T> {
  sessionChange = Promise.allSettled([call]);
  return call;
}

export function refreshSession(): Promise<void> {
  return sessionChange.then(fetchSession);
}

async function fetchSession(): Promise<void> {
  useSession.setState(await data(api.GET("/api/session")));
}

/** An answer that breaks off is an outage, not a refusal: the server may have done the work. */
async function fetchWhole(request: Request): Promise<Response> {
  const response = await fetch(request);
  await response.clone().arrayBuffer();
  return response;
}

async function send(request: Request, mayRetry = true): Promise<Response> {
  request.headers.set("X-CSRFToken", useSession.getState().csrf_token);
  const response = await fetchWhole(request.clone()).catch(() => Promise.reject(errorOf(0, "")));
  if (response.ok) return response;
  const error = errorOf(response.status, await response.text());
  if (error.code === "unauthenticated") useSession.setState({ user: null });
  if (error.code !== "csrf" || !mayRetry) throw error;
  const asker = useSession.getState().user;
  await fetchSession();
  // Someone else has signed in from another tab, and this must not be done in their name.
  if (asker && asker.id !== useSession.getState().user?.id)
    throw new ApiError("unauthenticated", "You have been signed out.");
  return send(request, false);
}

export const api = createClient<paths>({
  baseUrl: appUrl("."),
  fetch: (request) => send(request),
});

/** The body of an answer. */
export async function data<T>(call: Promise<{ data?: T }>): Promise<T> {
  return (await call).data as T;
}
