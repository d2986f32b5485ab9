import type { StoredFile } from "../api/types";
import { showDialog } from "../ui/Dialog";
import "./images.css";
import { contentUrl, imageSize } from "./stored";

/** An image in the thread, which opens in full. */
export function ImagePreview({ file }: { file: StoredFile }) {
  const { width = 1, height = 1 } = imageSize(file);
  return (
    <button className="image-preview" onClick={() => showDialog(import("./ImageDialog"), { file })}>
      <img
        src={contentUrl(file.id)}
        alt={file.name}
        loading="lazy"
        style={{ aspectRatio: `${width} / ${height}` }}
      />
    </button>
  );
}
