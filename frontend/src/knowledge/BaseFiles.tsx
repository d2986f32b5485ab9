import { FileUp, Plus, RefreshCw, Trash2 } from "lucide-react";
import { useCallback, useEffect, useEffectEvent, useState } from "react";
import { api, data } from "../api/client";
import { ofFile } from "../api/params";
import type { KnowledgeBase, StoredFile } from "../api/types";
import { loadBases } from "../chat/knowledgeBases";
import { DropZone } from "../files/DropZone";
import { FileCard } from "../files/FileCard";
import { pickFiles } from "../files/input";
import { isBeingRead } from "../files/stored";
import { UploadCard } from "../files/UploadCard";
import { uploaded } from "../files/uploads";
import { Confirm } from "../ui/Confirm";
import { openDialog } from "../ui/Dialog";
import { IconButton } from "../ui/IconButton";
import { LoadError } from "../ui/LoadError";
import { toastOnError } from "../ui/toasts";
import { useLoaded } from "../ui/useLoaded";
import { addToBase, dropUploads, useUploads } from "./uploads";

const REFRESH_MS = 1000;

async function fetchFiles(baseId: string, q: string, pages: number) {
  const arrived = useUploads.getState()[baseId]?.filter(({ file }) => file) ?? [];
  // The counts come first: once they say that all is read, so does the list.
  await loadBases();
  const files: StoredFile[] = [];
  let after: string | null = "";
  for (let page = 0; page < pages && after !== null; page++) {
    const query: { q: string; after: string } = { q, after };
    const params = { path: { base_id: baseId }, query };
    const list = await data(api.GET("/api/knowledge-bases/{base_id}/files", { params }));
    files.push(...list.items);
    after = list.next;
  }
  return { files, arrived, more: after !== null };
}

/** A knowledge base's files by name, kept fresh while any is sent or read. */
function useFiles(base: KnowledgeBase, filter: string, pages: number) {
  const load = useCallback(() => fetchFiles(base.id, filter, pages), [base.id, filter, pages]);
  const { data: list, error, reload } = useLoaded(load);
  const all = useUploads((uploads) => uploads[base.id]) ?? [];
  const uploads = all.filter((upload) => !list?.arrived.includes(upload));
  const busy =
    base.reading_count > 0 || uploads.some(({ file }) => file) || list?.files.some(isBeingRead);
  const refresh = useEffectEvent(reload);
  useEffect(() => {
    if (list) dropUploads(base.id, list.arrived);
  }, [base.id, list]);
  useEffect(() => {
    if (!busy || !list) return;
    const timer = setTimeout(() => refresh(), REFRESH_MS);
    return () => clearTimeout(timer);
  }, [busy, list]);
  return { list, error, reload, uploads };
}

export function BaseFiles({ base }: { base: KnowledgeBase }) {
  const [filter, setFilter] = useState("");
  const [pages, setPages] = useState(1);
  const { list, error, reload, uploads } = useFiles(base, filter, pages);
  const take = (files: File[]) => addToBase(base.id, files);
  const none = list?.files.length === 0 && uploads.length === 0;

  function remove({ id, name }: StoredFile) {
    const params = { path: { base_id: base.id, file_id: id } };
    const run = () =>
      api.DELETE("/api/knowledge-bases/{base_id}/files/{file_id}", { params }).then(reload);
    openDialog(
      <Confirm title="Delete this file?" action="Delete file" run={run}>
        <strong>{name}</strong> will no longer be searched or cited from here.
      </Confirm>,
    );
  }

  const retry = ({ id }: StoredFile) =>
    toastOnError(api.POST("/api/files/{file_id}/retry", ofFile(id)).then(reload));

  return (
    <>
      {base.can_edit && <DropZone label={`Add to ${base.name}`} take={take} />}
      <div className="file-tools">
        <input
          type="search"
          className="input"
          aria-label="Find a file"
          placeholder="Find a file"
          value={filter}
          onChange={({ target }) => setFilter(target.value)}
        />
        {base.can_edit && (
          <button className="button" onClick={() => pickFiles(take)}>
            <Plus /> Add files
          </button>
        )}
      </div>
      <LoadError error={error} reload={reload} />
      <ul className="plain-list base-files" aria-label="Files">
        {uploads.map((upload) =>
          upload.file ? (
            !list?.files.some(({ id }) => id === upload.file?.id) && (
              <FileCard key={upload.key} upload={upload} />
            )
          ) : (
            <UploadCard
              key={upload.key}
              upload={upload}
              remove={() => dropUploads(base.id, [upload])}
            />
          ),
        )}
        {list?.files.map((file) => (
          <FileCard key={file.id} upload={uploaded(file)}>
            {base.can_edit && file.status === "failed" && (
              <IconButton
                icon={RefreshCw}
                label={`Retry ${file.name}`}
                onClick={() => retry(file)}
              />
            )}
            {base.can_edit && (
              <IconButton
                icon={Trash2}
                label={`Delete ${file.name}`}
                onClick={() => remove(file)}
              />
            )}
          </FileCard>
        ))}
      </ul>
      {list?.more && (
        <button className="button quiet load-more" onClick={() => setPages(pages + 1)}>
          Show more files
        </button>
      )}
      {none && filter && <p className="empty">No file has that in its name.</p>}
      {none && !filter && (
        <div className="knowledge-empty">
          <FileUp />
          <p>{base.can_edit ? "Drop files or a folder here." : "It has no files yet."}</p>
        </div>
      )}
    </>
  );
}
