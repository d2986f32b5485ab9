import { Download } from "lucide-react";
import type { StoredFile } from "../api/types";
import { Dialog } from "../ui/Dialog";
import "./images.css";
import { contentUrl, imageSize } from "./stored";

export default function ImageDialog({ file }: { file: StoredFile }) {
  return (
    <Dialog title={file.name} className="viewer">
      <img src={contentUrl(file.id)} alt={file.name} {...imageSize(file)} />
      <div className="buttons">
        <a className="button" href={`${contentUrl(file.id)}?download=true`} download>
          <Download /> Download
        </a>
      </div>
    </Dialog>
  );
}
