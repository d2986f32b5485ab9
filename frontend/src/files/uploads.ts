/** Sends files a few at a time, so that a large drop leaves connections for everything else. */
import { ApiError } from "../api/client";
import { newId } from "../api/ids";
import type { StoredFile } from "../api/types";
import { upload } from "../api/upload";
import { errorMessage } from "../ui/toasts";

/** The server's limit, which it can only tell once all the bytes have arrived. */
const MAX_MB = 200;
const MAX_CONCURRENT = 2;

/** A file on its way, which is `file` once the server has it. */
export interface Upload {
  key: string;
  name: string;
  /** The share of its bytes. */
  sent: number;
  file?: StoredFile;
  error?: string;
  /** The error's, if the server refused it. */
  code?: string;
  cancel?: () => void;
  retry?: () => void;
}

let running = 0;
const waiting: (() => void)[] = [];

/** `report` gets the upload now, and again after each change, until it is cancelled. */
export function queueUpload(path: string, source: File, report: (upload: Upload) => void): void {
  const control = new AbortController();
  const { signal } = control;
  const start = { key: newId(), name: source.name, sent: 0, cancel: () => control.abort() };
  const tell = (change: Partial<Upload>) => signal.aborted || report({ ...start, ...change });

  async function run() {
    tell({});
    if (running < MAX_CONCURRENT) running++;
    else await new Promise<void>((resume) => waiting.push(resume));
    try {
      const progress = (sent: number) => tell({ sent });
      tell({ sent: 1, file: await upload<StoredFile>(path, source, { progress, signal }) });
    } catch (error) {
      const code = error instanceof ApiError ? error.code : undefined;
      tell({ error: errorMessage(error), code, retry: () => void run() });
    }
    const next = waiting.shift();
    if (next) next();
    else running--;
  }

  if (source.size === 0) tell({ error: "This file is empty." });
  else if (source.size > MAX_MB * 2 ** 20)
    tell({ error: `This file is larger than the limit of ${MAX_MB} MB.` });
  else void run();
}

export function uploaded(file: StoredFile): Upload {
  return { key: file.id, name: file.name, sent: 1, file };
}

export function uploadError({ error, file }: Upload): string | undefined {
  return error ?? (file?.status === "failed" ? file.error : undefined);
}

/** The list with the upload in its old place, or else at the end. */
export function upsert(uploads: Upload[], upload: Upload): Upload[] {
  const at = uploads.findIndex(({ key }) => key === upload.key);
  return at < 0 ? [...uploads, upload] : uploads.with(at, upload);
}
