/** Files on their way into knowledge bases. They carry on when the person leaves the page. */
import { create } from "zustand";
import { queueUpload, upsert, type Upload } from "../files/uploads";
import { openDialog } from "../ui/Dialog";
import { NameTakenDialog, type IfExists } from "./NameTakenDialog";

/** By knowledge base. One that has arrived stays until the list of files shows it. */
export const useUploads = create<Record<string, Upload[]>>(() => ({}));

function change(baseId: string, changed: (uploads: Upload[]) => Upload[]): void {
  useUploads.setState((all) => ({ [baseId]: changed(all[baseId] ?? []) }));
}

/** The files whose names are taken are asked about together, once the others have arrived. */
export function addToBase(baseId: string, sources: File[], ifExists: IfExists = "refuse"): void {
  const path = `api/knowledge-bases/${encodeURIComponent(baseId)}/files?if_exists=${ifExists}`;
  const inFlight = new Set(sources);
  const conflicts: { source: File; upload: Upload }[] = [];

  function settle(source: File) {
    inFlight.delete(source);
    if (inFlight.size > 0 || conflicts.length === 0) return;
    const asked = conflicts.splice(0).map(({ source, upload }) => ({
      name: upload.name,
      decide(choice: IfExists) {
        dropUploads(baseId, [upload]);
        addToBase(baseId, [source], choice);
      },
    }));
    openDialog(<NameTakenDialog conflicts={asked} />);
  }

  for (const source of sources) {
    queueUpload(path, source, (sent) => {
      const upload = { ...sent, cancel: () => (sent.cancel?.(), settle(source)) };
      change(baseId, (uploads) => upsert(uploads, upload));
      if (upload.code === "name_taken") conflicts.push({ source, upload });
      if (upload.file ?? upload.error) settle(source);
    });
  }
}

export function dropUploads(baseId: string, gone: Upload[]): void {
  for (const upload of gone) upload.cancel?.();
  change(baseId, (uploads) => uploads.filter((upload) => !gone.includes(upload)));
}
