import { Download } from "lucide-react";
import type { MadeFile } from "../api/types";
import { contentUrl, IMAGE_TYPE } from "../files/stored";

function sourceOf({ file_id, media_type, base64 }: MadeFile): string {
  if (file_id) return contentUrl(file_id);
  return `data:${IMAGE_TYPE.test(media_type) ? media_type : "application/octet-stream"};base64,${base64}`;
}

/** What a tool made: pictures to look at, and everything to download. */
export function OutputFiles({ files }: { files: MadeFile[] }) {
  if (files.length === 0) return null;
  return (
    <div className="output-files">
      {files.map(
        (file, index) =>
          IMAGE_TYPE.test(file.media_type) && (
            <img key={index} src={sourceOf(file)} alt={file.name} />
          ),
      )}
      <div className="downloads">
        {files.map((file, index) => (
          <a key={index} className="button" href={sourceOf(file)} download={file.name}>
            <Download />
            <span className="clipped">{file.name}</span>
          </a>
        ))}
      </div>
    </div>
  );
}
