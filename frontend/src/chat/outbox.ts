/**
 * Messages that the server has not acknowledged. Each is kept in the browser and sent again, in
 * order and under the same id, until it is stored or refused; a refused one returns to its draft.
 */
import { create } from "zustand";
import { api, data, hasCode } from "../api/client";
import { newId } from "../api/ids";
import type { ReplySettings, StoredFile } from "../api/types";
import { confirmRedaction } from "../moderation/redaction";
import { ownKey, store, stored, storedKeys } from "../storage/local";
import { attempt, describe, toast } from "../ui/toasts";
import { forget, loadProjects, remember, useLibrary } from "./conversations";
import { discard, leaveDeletedProject } from "./deletion";
import { draftKey, moveDraft, newDraftKey, returnToDraft } from "./drafts";
import { chosenIds } from "./knowledgeBases";
import { attach, loadThread } from "./loading";
import { keepChoices, releaseChoices } from "./newChatOptions";
import { openThread, threadById, type Thread } from "./threads";

export interface Letter {
  id: string;
  threadId: string;
  /** The reply that it was typed under, or an earlier letter, which stands for its own reply. */
  parentId?: string | null;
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
const CHAT_DELETED =
  "That chat was deleted before your message arrived. Send it to start a new one.";
const PROJECT_DELETED =
  "That project was deleted before your message arrived. Send it without one.";

export const useOutbox = create<{ letters: Letter[] }>(() => ({ letters: [] }));

let delivering = false;
/** The letter that has passed `confirmRedaction`, so that sending it again asks nothing. */
let confirmedId = "";

export function post(thread: Thread, content: string, files: StoredFile[] = []): void {
  const earlier = useOutbox.getState().letters.filter(({ threadId }) => threadId === thread.id);
  const letter: Letter = {
    id: newId(),
    threadId: thread.id,
    parentId: (earlier.at(-1) ?? thread.messages.at(-1))?.id ?? null,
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
  save(letter);
  useOutbox.setState(({ letters }) => ({ letters: [...letters, letter] }));
  attempt(deliverAll());
}

function save(letter: Letter): void {
  store(ownKey(`outbox:${letter.id}`), JSON.stringify(letter));
}

/** Has the letters that would follow `from` follow `to` instead. */
export function readdress(from: string, to: Letter["parentId"]): void {
  const letters = useOutbox.getState().letters.map((letter) => {
    if (letter.parentId !== from) return letter;
    const changed = { ...letter, parentId: to };
    save(changed);
    return changed;
  });
  useOutbox.setState({ letters });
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
  parentId,
  content,
  files = [],
  baseIds = [],
  create,
}: Letter): Promise<void> {
  if (confirmedId !== id) await confirmRedaction(content);
  confirmedId = id;
  if (create)
    remember(await data(api.POST("/api/conversations", { body: { id: threadId, ...create } })));
  const file_ids = files.map((file) => file.id);
  const body = { id, parent_id: parentId, content, file_ids, vector_store_ids: baseIds };
  const params = { path: { conversation_id: threadId } };
  const request = { params, body: { ...body, skip_lost_bases: true } };
  const sent = await data(api.POST("/api/conversations/{conversation_id}/messages", request));
  const thread = threadById(threadId);
  // What was typed while the first message travelled belongs to the chat that it made.
  if (thread?.kind === "new") {
    moveDraft(draftKey(thread), draftKey({ ...thread, kind: "saved" }));
    releaseChoices(draftKey(thread));
  }
  await attach(threadId, sent.messages);
  readdress(id, sent.reply_id);
}

async function refuse(letter: Letter, error: unknown): Promise<void> {
  const homeless = hasCode(error, "not_found") && (await lostHome(letter));
  const thread = threadById(letter.threadId);
  const key = homeless ? newDraftKey() : thread ? draftKey(thread) : letter.draftKey;
  const refusal = homeless || describe(error);
  if (homeless && letter.create) leaveDeletedProject();
  else if (homeless) discard(letter.threadId);
  returnToDraft(key, letter, { refusal, tooLong: hasCode(error, "too_long") });
  if (letter.create && !thread)
    keepChoices(key, { settings: letter.create.settings, baseIds: letter.baseIds ?? [] });
  const open = openThread();
  if (!open || draftKey(open) !== key) toast(`A message is back in its chat’s box. ${refusal}`);
  readdress(letter.id, letter.parentId);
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

/** Says so if the letter's chat, or the project of its new chat, has been deleted. */
async function lostHome({ threadId, create }: Letter): Promise<string | false> {
  const projectId = create?.project_id;
  try {
    if (!create) await loadThread(threadId);
    else if (projectId) await loadProjects();
  } catch (error) {
    return hasCode(error, "not_found") && CHAT_DELETED;
  }
  const { projects } = useLibrary.getState();
  return !!projectId && !projects.some(({ id }) => id === projectId) && PROJECT_DELETED;
}

function remove({ id }: Letter): void {
  store(ownKey(`outbox:${id}`), "");
  useOutbox.setState(({ letters }) => ({ letters: letters.filter((letter) => letter.id !== id) }));
}
