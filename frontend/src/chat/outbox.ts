/**
 * Messages that the server has not acknowledged. Each is kept in the browser and sent again, in
 * order and under the same id, until it is stored or refused; a refused one returns to its draft.
 */
import { create } from "zustand";
import { ownKey } from "../account/session";
import { api, data, hasCode } from "../api/client";
import { newId } from "../api/ids";
import type { ReplySettings, StoredFile } from "../api/types";
import { chosenIds } from "../knowledge/bases";
import { forget, remember } from "../library/conversations";
import { store, stored, storedKeys } from "../shell/storage";
import { attempt, describe } from "../ui/toasts";
import { draftKey, moveDraft, returnToDraft } from "./drafts";
import { attach } from "./loading";
import { threadById, type Thread } from "./threads";

export interface Letter {
  id: string;
  threadId: string;
  content: string;
  files?: StoredFile[];
  /** Of a new chat. */
  baseIds?: string[];
  draftKey: string;
  /** Present when the conversation has to be made first. */
  create?: { project_id: string | null; settings: ReplySettings };
  postedAt: number;
}

const RETRY_MS = 1000;

export const useOutbox = create<{ letters: Letter[] }>(() => ({ letters: [] }));

let delivering = false;

export function post(thread: Thread, content: string, files: StoredFile[] = []): void {
  const letter: Letter = {
    id: newId(),
    threadId: thread.id,
    content,
    files,
    baseIds: thread.kind === "new" ? chosenIds(thread.id) : [],
    draftKey: draftKey(thread),
    create:
      thread.kind === "new"
        ? { project_id: thread.projectId, settings: thread.settings }
        : undefined,
    postedAt: Date.now(),
  };
  store(ownKey(`outbox:${letter.id}`), JSON.stringify(letter));
  useOutbox.setState(({ letters }) => ({ letters: [...letters, letter] }));
  attempt(deliverAll());
}

/** Takes up what an earlier visit left unsent. */
export function resumeOutbox(): void {
  const letters = storedKeys(ownKey("outbox:")).map(
    (key) => JSON.parse(stored(key) ?? "") as Letter,
  );
  useOutbox.setState({ letters: letters.sort((a, b) => a.postedAt - b.postedAt) });
  attempt(deliverAll());
}

async function deliverAll(): Promise<void> {
  const [letter] = useOutbox.getState().letters;
  if (delivering || !letter) return;
  delivering = true;
  try {
    await deliver(letter);
    remove(letter);
  } catch (error) {
    if (hasCode(error, "unauthenticated")) return;
    if (hasCode(error, "unreachable")) await new Promise((retry) => setTimeout(retry, RETRY_MS));
    else await refuse(letter, error);
  } finally {
    delivering = false;
  }
  return deliverAll();
}

async function deliver({
  id,
  threadId,
  content,
  files = [],
  baseIds = [],
  create,
}: Letter): Promise<void> {
  if (create)
    remember(await data(api.POST("/api/conversations", { body: { id: threadId, ...create } })));
  const body = { id, content, file_ids: files.map((file) => file.id), vector_store_ids: baseIds };
  const params = { path: { conversation_id: threadId } };
  const request = { params, body: { ...body, skip_lost_bases: true } };
  const sent = await data(api.POST("/api/conversations/{conversation_id}/messages", request));
  const thread = threadById(threadId);
  // What was typed while the first message travelled belongs to the chat that it made.
  if (thread?.kind === "new") moveDraft(draftKey(thread), draftKey({ ...thread, kind: "saved" }));
  await attach(threadId, sent.messages);
}

async function refuse(letter: Letter, error: unknown): Promise<void> {
  const thread = threadById(letter.threadId);
  returnToDraft(thread ? draftKey(thread) : letter.draftKey, letter, {
    refusal: describe(error),
    tooLong: hasCode(error, "too_long"),
  });
  remove(letter);
  if (thread?.kind !== "new") return;
  // The conversation was made for this message alone.
  forget(thread.id);
  await api
    .DELETE("/api/conversations/{conversation_id}", {
      params: { path: { conversation_id: thread.id } },
    })
    .catch((error: unknown) => console.debug("An empty conversation may be left.", error));
}

function remove({ id }: Letter): void {
  store(ownKey(`outbox:${id}`), "");
  useOutbox.setState(({ letters }) => ({ letters: letters.filter((letter) => letter.id !== id) }));
}
