/** The files of each draft, by the draft's key. Those that have arrived survive a reload. */
import { create } from "zustand";
import type { StoredFile } from "../api/types";
import { keep, kept, release } from "../storage/unsaved";
import { toast } from "../ui/toasts";
import { discard, isBeingRead, POLL_MS, refreshed } from "./stored";
import { including, send, uploaded, type Upload } from "./uploads";

const MOST_FILES = 20;
const NONE: Upload[] = [];

const useTrays = create<Record<string, Upload[]>>(() => ({}));

export function useTray(key: string): Upload[] {
  return useTrays((trays) => trays[key] ?? NONE);
}

export function filesOf(uploads: Upload[]): StoredFile[] {
  return uploads.flatMap(({ file }) => file ?? []);
}

/** Takes up what an earlier visit left, which the server may have deleted since. */
export function restoreTray(key: string): void {
  if (useTrays.getState()[key]) return;
  useTrays.setState({ [key]: NONE });
  returnToTray(key, JSON.parse(kept(`files:${key}`) || "[]") as StoredFile[]);
}

function trayOf(key: string): Upload[] {
  restoreTray(key);
  return useTrays.getState()[key] ?? NONE;
}

export function hasFiles(key: string): boolean {
  return trayOf(key).length > 0;
}

export function isUploading(): boolean {
  return Object.values(useTrays.getState())
    .flat()
    .some(({ file, error }) => !file && !error);
}

function setTray(key: string, uploads: Upload[]): void {
  useTrays.setState({ [key]: uploads });
  const files = key.startsWith("temporary:") ? [] : filesOf(uploads);
  keep(`files:${key}`, files.length ? JSON.stringify(files) : "");
}

/** Wherever it is by now: a new chat's draft moves when the chat is stored. */
function update(upload: Upload): boolean {
  const holds = ([, uploads]: [string, Upload[]]) => uploads.some(({ key }) => key === upload.key);
  const [key, uploads] = Object.entries(useTrays.getState()).find(holds) ?? [];
  if (key && uploads) setTray(key, including(uploads, upload));
  return key !== undefined;
}

async function follow(upload: Upload): Promise<void> {
  let { file } = upload;
  while (file) {
    file = await refreshed(file);
    if (!update({ ...upload, file }) || !isBeingRead(file)) return;
    await new Promise((resume) => setTimeout(resume, POLL_MS));
  }
}

/** `arrived` is called for each file that the server has taken. */
export function addToTray(key: string, sources: File[], arrived?: () => void): void {
  const room = Math.max(0, MOST_FILES - trayOf(key).length);
  if (sources.length > room)
    toast(`A message takes ${MOST_FILES} files. For more, make a knowledge base.`);
  for (const source of sources.slice(0, room)) {
    const path = key.startsWith("temporary:") ? "api/files?temporary=true" : "api/files";
    send(path, source, (upload) => {
      if (!update(upload)) setTray(key, [...trayOf(key), upload]);
      if (upload.file) arrived?.();
      void follow(upload);
    });
  }
}

export function returnToTray(key: string, files: StoredFile[]): void {
  const uploads = files.map(uploaded);
  setTray(key, uploads.reduce(including, trayOf(key)));
  for (const upload of uploads) void follow(upload);
}

export function removeFromTray(key: string, upload: Upload): void {
  upload.cancel?.();
  if (upload.file) discard(upload.file);
  setTray(
    key,
    trayOf(key).filter((other) => other.key !== upload.key),
  );
}

/** The files have gone with a message. */
export function emptyTray(key: string): void {
  release(`files:${key}`);
  setTray(key, NONE);
}

export function discardTray(key: string): void {
  for (const upload of trayOf(key)) removeFromTray(key, upload);
}

export function moveTray(from: string, to: string): void {
  setTray(to, [...trayOf(to), ...trayOf(from)]);
  emptyTray(from);
}
