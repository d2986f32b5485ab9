import { BookOpenText } from "lucide-react";
import type { ReactNode } from "react";
import type { Citation, Trace } from "../api/types";
import { openThread } from "../chat/threads";
import { pluralize } from "../ui/format";
import { Note } from "../ui/Note";

type Covered = Trace["coverage"][number];

const MOST_LISTED = 3;
const list = new Intl.ListFormat("en");

interface Props {
  coverage: Covered[];
  citations: Citation[];
  /** Offered where there is more to read. */
  readAll: ReactNode;
}

/** Says how much of its files a reply rests on, unless it had all of them word for word. */
export function Coverage({ coverage, citations, readAll }: Props) {
  // A query has been over all rows of its table, and its step says so.
  const told = coverage.filter(
    (file) =>
      !(file.totals && file.read === 0) && (file.read < file.total || file.partly || file.in_parts),
  );
  if (told.length === 0) return null;
  const names = new Map([
    ...citations.map(({ file_id, filename }) => [file_id, filename] as const),
    ...(openThread()?.messages ?? []).flatMap(({ files }) =>
      files.map(({ id, name }) => [id, name] as const),
    ),
  ]);
  const sentences = told.slice(0, MOST_LISTED).map((file) => amount(file, names.get(file.file_id)));
  if (told.length > MOST_LISTED)
    sentences.push(`some of ${pluralize(told.length - MOST_LISTED, "more file")}`);
  return (
    <Note icon={BookOpenText} action={told.some((file) => file.has_more) && readAll}>
      Read {list.format(sentences)}.
    </Note>
  );
}

function amount({ unit, read, total, partly, in_parts }: Covered, name = "a file"): string {
  const how = in_parts ? ", part by part" : "";
  if (unit === "pages") {
    const pages = `${read.toLocaleString()} of ${pluralize(total, "page")}`;
    return `${partly ? "passages from " : ""}${pages} of ${name}${how}`;
  }
  return `${read === 0 ? "none" : read === total ? "all" : `about ${read}%`} of ${name}${how}`;
}
