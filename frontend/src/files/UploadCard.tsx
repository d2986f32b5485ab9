import { RefreshCw, X } from "lucide-react";
import { IconButton } from "../ui/IconButton";
import { FileCard } from "./FileCard";
import type { Upload } from "./uploads";

export function UploadCard({ upload, remove }: { upload: Upload; remove: () => void }) {
  const { name, retry } = upload;
  return (
    <FileCard upload={upload}>
      {retry && <IconButton icon={RefreshCw} label={`Retry ${name}`} onClick={retry} />}
      <IconButton icon={X} label={`Remove ${name}`} onClick={remove} />
    </FileCard>
  );
}
