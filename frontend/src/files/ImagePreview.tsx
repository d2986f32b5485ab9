import type { StoredFile } from "../api/types";
import { showDialog } from "../ui/Dialog";
import "./images.css";
import { originalOf, shapeOf } from "./stored";

/** An image in the thread, which opens in full. */
export function Picture({ file }: { file: StoredFile }) {
  const { width = 1, height = 1 } = shapeOf(file);
  return (
    <button className="picture" onClick={() => showDialog(import("./ImageDialog"), { file })}>
      <img
        src={originalOf(file.id)}
        alt={file.name}
        loading="lazy"
        style={{ aspectRatio: `${width} / ${height}` }}
      />
    </button>
  );
}
