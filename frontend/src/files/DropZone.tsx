import { FileUp } from "lucide-react";
import { useEffect, useEffectEvent, useState } from "react";
import { useDialogs } from "../ui/Dialog";
import { toastOnError } from "../ui/toasts";
import { droppedFiles } from "./input";

/** Takes files that are dropped anywhere in the window. */
export function DropZone({ label, take }: { label: string; take: (files: File[]) => void }) {
  const [over, setOver] = useState(false);
  const handle = useEffectEvent((event: DragEvent) => {
    const { type, dataTransfer, relatedTarget } = event;
    if (!dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    const open = useDialogs.getState().stack.length === 0;
    setOver(open && (type === "dragover" || (type === "dragleave" && relatedTarget !== null)));
    if (open && type === "drop") toastOnError(droppedFiles(dataTransfer).then(take));
  });
  useEffect(() => {
    const ended = new AbortController();
    for (const type of ["dragover", "dragleave", "drop"] as const)
      addEventListener(type, (event) => handle(event), { signal: ended.signal });
    return () => ended.abort();
  }, []);
  return (
    over && (
      <div className="drop-zone">
        <FileUp />
        <p className="display-title">{label}</p>
        <p className="hint">Documents, spreadsheets, slides, pictures, recordings and code</p>
      </div>
    )
  );
}
