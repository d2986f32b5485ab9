/** Files that the server holds. */
import { useEffect, useState } from "react";
import { api, data, hasCode } from "../api/client";
import { ofFile } from "../api/params";
import type { Message, StoredFile } from "../api/types";
import { appUrl } from "../api/url";

export const POLL_MS = 700;
export const IMAGE_TYPE = /^image\/(png|jpeg|gif|webp)$/;

export function isBeingRead({ status }: StoredFile): boolean {
  return status === "queued" || status === "reading";
}

export function contentUrl(id: string): string {
  return appUrl(`api/files/${encodeURIComponent(id)}/content`);
}

/** The file as it is now. An outage changes nothing. */
export function refetchFile(file: StoredFile): Promise<StoredFile> {
  return data(api.GET("/api/files/{file_id}", ofFile(file.id))).catch((error: unknown) =>
    hasCode(error, "not_found")
      ? { ...file, status: "failed", error: "This file has been deleted." }
      : { ...file },
  );
}

/** Follows a file until it has been read. */
export function usePolledFile(given: StoredFile): StoredFile {
  const [fetched, setFetched] = useState<StoredFile>();
  const file = isBeingRead(given) && fetched?.id === given.id ? fetched : given;
  useEffect(() => {
    if (!isBeingRead(file)) return;
    const timer = setTimeout(() => void refetchFile(file).then(setFetched), POLL_MS);
    return () => clearTimeout(timer);
  }, [file]);
  return file;
}

/** The message as it is once a file has left its chat. */
export function withoutFile(message: Message, fileId: string): Message {
  const files = message.files.filter(({ id }) => id !== fileId);
  const citations = message.citations.filter(({ file_id }) => file_id !== fileId);
  const passages_read = message.passages_read.filter(({ file_id }) => file_id !== fileId);
  const removed_files = message.removed_files + message.files.length - files.length;
  return { ...message, files, citations, passages_read, removed_files };
}

/** Deletes an upload, unless a message holds it. It works while the page closes, too. */
export function deleteIfUnsent({ id }: StoredFile): void {
  const params = { ...ofFile(id).params, query: { if_unsent: true } };
  api
    .DELETE("/api/files/{file_id}", { params, keepalive: true })
    .catch((error: unknown) => console.debug("The server will delete it in a day.", error));
}

/** The server measures an image, so its box has its shape before it arrives. */
export function imageSize({ details: { width, height } }: StoredFile) {
  return typeof width === "number" && typeof height === "number" ? { width, height } : {};
}
