import { Download } from "lucide-react";
import type { StoredFile } from "../api/types";
import { Dialog } from "../ui/Dialog";
import "./images.css";
import { originalOf, shapeOf } from "./stored";

export default function ImageDialog({ file }: { file: StoredFile }) {
  return (
    <Dialog title={file.name} className="viewer">
      <img src={originalOf(file.id)} alt={file.name} {...shapeOf(file)} />
      <div className="buttons">
        <a className="button" href={`${originalOf(file.id)}?download=true`} download>
          <Download /> Download
        </a>
      </div>
    </Dialog>
  );
}
