import { FileMinus, X } from "lucide-react";
import type { Message, StoredFile } from "../api/types";
import { FileCard, isImage } from "../files/FileCard";
import { ImagePreview } from "../files/ImagePreview";
import { usePolledFile } from "../files/stored";
import { uploaded } from "../files/uploads";
import { showDialog } from "../ui/Dialog";
import { pluralize } from "../ui/format";
import { IconButton } from "../ui/IconButton";

/** The files that came with a message. They can be removed once it has been sent. */
export function MessageFiles({ files, message }: { files: StoredFile[]; message?: Message }) {
  const removed = message?.removed_files ?? 0;
  if (files.length + removed === 0) return null;
  return (
    <ul className="plain-list message-files" aria-label="Files">
      {files.map((file) => (
        <SentFile key={file.id} given={file} message={message} />
      ))}
      {removed > 0 && (
        <li className="aside-note">
          <FileMinus /> {pluralize(removed, "file")} removed
        </li>
      )}
    </ul>
  );
}

function SentFile({ given, message }: { given: StoredFile; message?: Message }) {
  const file = usePolledFile(given);
  const button = message && (
    <IconButton
      icon={X}
      label={`Remove ${file.name}`}
      onClick={() => showDialog(import("./RemoveFileDialog"), { message, file })}
    />
  );
  if (file.status === "failed" || !isImage(file))
    return <FileCard upload={uploaded(file)}>{button}</FileCard>;
  return (
    <li className="sent-image">
      <ImagePreview file={file} />
      {button}
    </li>
  );
}
