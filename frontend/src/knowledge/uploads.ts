/** Files on their way into knowledge bases. They carry on when the person leaves the page. */
import { create } from "zustand";
import { including, send, type Upload } from "../files/sending";

/** By knowledge base. One that has arrived stays until the list of files shows it. */
export const useUploads = create<Record<string, Upload[]>>(() => ({}));

function change(baseId: string, changed: (uploads: Upload[]) => Upload[]): void {
  useUploads.setState((all) => ({ [baseId]: changed(all[baseId] ?? []) }));
}

export function addToBase(baseId: string, sources: File[]): void {
  for (const source of sources) {
    send(`api/knowledge-bases/${encodeURIComponent(baseId)}/files`, source, (upload) =>
      change(baseId, (uploads) => including(uploads, upload)),
    );
  }
}

export function dropUploads(baseId: string, gone: Upload[]): void {
  for (const upload of gone) upload.cancel?.();
  change(baseId, (uploads) => uploads.filter((upload) => !gone.includes(upload)));
}
