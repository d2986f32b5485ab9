/** Uploads an export and follows its import, whether or not the settings stay open. */
import { create } from "zustand";
import { address } from "../api/address";
import { api, data, errorOf, hasCode, refreshSession, useSession } from "../api/client";
import type { Import } from "../api/types";
import { loadLibrary } from "../library/conversations";
import { describe } from "../ui/toasts";

const POLL_MS = 500;

interface State {
  upload?: { filename: string; progress: number };
  /** The latest import. */
  job?: Import;
  error?: string;
}

export const useImport = create<State>(() => ({}));

export function isRunning(job: Import | undefined): boolean {
  return job !== undefined && job.status !== "complete" && job.status !== "failed";
}

export async function startImport(file: File): Promise<void> {
  useImport.setState({ upload: { filename: file.name, progress: 0 } }, true);
  try {
    await refreshSession();
    await follow(await upload(file));
  } catch (error) {
    useImport.setState({ error: describe(error) }, true);
  }
}

/** Finds an import that was begun before this page was loaded. */
export async function resumeImport(): Promise<void> {
  const [latest] = (await data(api.GET("/api/imports"))).items;
  const { job, upload, error } = useImport.getState();
  if (latest && !job && !upload && !error) await follow(latest);
}

async function follow(job: Import): Promise<void> {
  useImport.setState({ job }, true);
  if (!isRunning(job)) return loadLibrary();
  await new Promise((resume) => setTimeout(resume, POLL_MS));
  const params = { path: { import_id: job.id } };
  const next = await data(api.GET("/api/imports/{import_id}", { params })).catch(
    (error: unknown) => {
      if (hasCode(error, "unreachable")) return job;
      throw error;
    },
  );
  return follow(next);
}

/** Only XMLHttpRequest reports the progress of an upload. */
function upload(file: File): Promise<Import> {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("POST", address("api/imports"));
    request.setRequestHeader("X-CSRFToken", useSession.getState().csrf_token);
    request.upload.onprogress = ({ loaded, total }) =>
      useImport.setState({ upload: { filename: file.name, progress: loaded / total } });
    request.onloadend = () => {
      if (request.status === 202) resolve(JSON.parse(request.responseText) as Import);
      else reject(errorOf(request.status, request.responseText));
    };
    const body = new FormData();
    body.append("file", file);
    request.send(body);
  });
}
