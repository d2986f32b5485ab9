import {
  AudioLines,
  CircleAlert,
  FileSpreadsheet,
  FileText,
  Image,
  Presentation,
  type LucideIcon,
} from "lucide-react";
import type { CSSProperties, ReactNode } from "react";
import type { StoredFile } from "../api/types";
import { formatBytes, pluralize } from "../ui/format";
import "./files.css";
import { contentUrl, IMAGE_TYPE, isBeingRead } from "./stored";
import { uploadError, type Upload } from "./uploads";

function iconOf({ name, file }: Upload): LucideIcon {
  if (file?.kind === "image") return Image;
  if (file?.kind === "recording") return AudioLines;
  if (/\.(xls[xmb]?|ods|csv|tsv)$/i.test(name)) return FileSpreadsheet;
  return /\.(pptx?|odp)$/i.test(name) ? Presentation : FileText;
}

export function isImage(file?: StoredFile): file is StoredFile {
  return file !== undefined && IMAGE_TYPE.test(file.media_type);
}

/** What is happening to a file, and how far along that is. */
function stateOf({ sent, file }: Upload): [string, number?] {
  const percent = (share: number) => (share ? ` ${Math.round(100 * share)}%` : "…");
  if (!file) return [`Uploading${percent(sent)}`, sent];
  const { activity, left_out } = file.details;
  if (isBeingRead(file) && typeof activity === "string") return [activity, file.progress];
  if (file.status === "queued") return ["Waiting to be read…", 0];
  const doing = file.kind === "recording" ? "Transcribing" : "Reading";
  if (isBeingRead(file)) return [doing + percent(file.progress), file.progress];
  if (typeof left_out === "string") return [left_out];
  return [
    [file.pages && pluralize(file.pages, "page"), formatBytes(file.size)]
      .filter(Boolean)
      .join(" · "),
  ];
}

/** A file with its progress or its error. `children` are its buttons. */
export function FileCard({ upload, children }: { upload: Upload; children?: ReactNode }) {
  const { name, file } = upload;
  const error = uploadError(upload);
  const [state, share] = stateOf(upload);
  const caution = file?.status === "ready" && `${file.omissions_in_words} ${file.withheld}`.trim();
  return (
    <li className={error ? "file-card failed" : "file-card"}>
      <span className="file-icon">
        {error ? (
          <CircleAlert />
        ) : share !== undefined ? (
          <span
            className={share ? "ring" : "ring idle"}
            style={{ "--share": share || 0.25 } as CSSProperties}
            role="progressbar"
            aria-label={name}
            aria-valuenow={Math.round(100 * share)}
          />
        ) : (
          <Thumbnail icon={iconOf(upload)} file={file} />
        )}
      </span>
      <span className="file-words">
        {file && !file.withheld ? (
          <a className="clipped" href={contentUrl(file.id)} target="_blank" title={name}>
            {name}
          </a>
        ) : (
          <span className="clipped" title={name}>
            {name}
          </span>
        )}
        <small role={error ? "alert" : undefined}>{error ?? state}</small>
        {caution && <small className="file-caution">{caution}</small>}
      </span>
      {children}
    </li>
  );
}

function Thumbnail({ icon: Icon, file }: { icon: LucideIcon; file?: StoredFile }) {
  return isImage(file) ? <img src={contentUrl(file.id)} alt="" loading="lazy" /> : <Icon />;
}
