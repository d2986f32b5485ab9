import { Download } from "lucide-react";
import type { StoredFile } from "../api/types";
import { originalOf } from "../files/stored";
import { Dialog, openDialog } from "../ui/Dialog";
import "./images.css";

/** The server measured it, so its box has its shape before it arrives. */
function shapeOf({ details: { width, height } }: StoredFile) {
  return typeof width === "number" && typeof height === "number" ? { width, height } : {};
}

/** An image in the thread, which opens in full. */
export function Picture({ file }: { file: StoredFile }) {
  const { width = 1, height = 1 } = shapeOf(file);
  return (
    <button className="picture" onClick={() => openDialog(<Viewer file={file} />)}>
      <img
        src={originalOf(file.id)}
        alt={file.name}
        loading="lazy"
        style={{ aspectRatio: `${width} / ${height}` }}
      />
    </button>
  );
}

function Viewer({ file }: { file: StoredFile }) {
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
