/** The files of each draft, by the draft's key. Those that have arrived survive a reload. */
import { create } from "zustand";
import type { StoredFile } from "../api/types";
import { clearUnsaved, readUnsaved, writeUnsaved } from "../storage/unsaved";
import { toast } from "../ui/toasts";
import { deleteIfUnsent, isBeingRead, POLL_MS, refetchFile } from "./stored";
import { queueUpload, uploaded, upsert, type Upload } from "./uploads";

const MAX_FILES = 20;
const NONE: Upload[] = [];

const useAllAttachments = create<Record<string, Upload[]>>(() => ({}));

export function useAttachments(key: string): Upload[] {
  return useAllAttachments((all) => all[key] ?? NONE);
}

export function filesOf(uploads: Upload[]): StoredFile[] {
  return uploads.flatMap(({ file }) => file ?? []);
}

/** Takes up what an earlier visit left, which the server may have deleted since. */
export function restoreAttachments(key: string): void {
  if (useAllAttachments.getState()[key]) return;
  useAllAttachments.setState({ [key]: NONE });
  reattach(key, JSON.parse(readUnsaved(`files:${key}`) || "[]") as StoredFile[]);
}

function attachmentsOf(key: string): Upload[] {
  restoreAttachments(key);
  return useAllAttachments.getState()[key] ?? NONE;
}

export function hasFiles(key: string): boolean {
  return attachmentsOf(key).length > 0;
}

export function isUploading(): boolean {
  return Object.values(useAllAttachments.getState())
    .flat()
    .some(({ file, error }) => !file && !error);
}

function setAttachments(key: string, uploads: Upload[]): void {
  useAllAttachments.setState({ [key]: uploads });
  const files = key.startsWith("temporary:") ? [] : filesOf(uploads);
  writeUnsaved(`files:${key}`, files.length ? JSON.stringify(files) : "");
}

/** Wherever it is by now: a new chat's draft moves when the chat is stored. */
function update(upload: Upload): boolean {
  const holds = ([, uploads]: [string, Upload[]]) => uploads.some(({ key }) => key === upload.key);
  const [key, uploads] = Object.entries(useAllAttachments.getState()).find(holds) ?? [];
  if (key && uploads) setAttachments(key, upsert(uploads, upload));
  return key !== undefined;
}

async function pollUntilRead(upload: Upload): Promise<void> {
  let { file } = upload;
  while (file) {
    file = await refetchFile(file);
    if (!update({ ...upload, file }) || !isBeingRead(file)) return;
    await new Promise((resume) => setTimeout(resume, POLL_MS));
  }
}

/** `arrived` is called for each file that the server has taken. */
export function addAttachments(key: string, sources: File[], arrived?: () => void): void {
  const room = Math.max(0, MAX_FILES - attachmentsOf(key).length);
  if (sources.length > room)
    toast(`A message takes ${MAX_FILES} files. For more, make a knowledge base.`);
  for (const source of sources.slice(0, room)) {
    const path = key.startsWith("temporary:") ? "api/files?temporary=true" : "api/files";
    queueUpload(path, source, (upload) => {
      if (!update(upload)) setAttachments(key, [...attachmentsOf(key), upload]);
      if (upload.file) arrived?.();
      void pollUntilRead(upload);
    });
  }
}

export function reattach(key: string, files: StoredFile[]): void {
  const uploads = files.map(uploaded);
  setAttachments(key, uploads.reduce(upsert, attachmentsOf(key)));
  for (const upload of uploads) void pollUntilRead(upload);
}

export function removeAttachment(key: string, upload: Upload): void {
  upload.cancel?.();
  if (upload.file) deleteIfUnsent(upload.file);
  setAttachments(
    key,
    attachmentsOf(key).filter((other) => other.key !== upload.key),
  );
}

/** The files have gone with a message. */
export function clearAttachments(key: string): void {
  clearUnsaved(`files:${key}`);
  setAttachments(key, NONE);
}

export function discardAttachments(key: string): void {
  for (const upload of attachmentsOf(key)) removeAttachment(key, upload);
}

export function moveAttachments(from: string, to: string): void {
  setAttachments(to, [...attachmentsOf(to), ...attachmentsOf(from)]);
  clearAttachments(from);
}
