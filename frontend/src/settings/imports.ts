/** Uploads an export and follows its import, whether or not the settings stay open. */
import { create } from "zustand";
import { api, data, hasCode } from "../api/client";
import type { Import } from "../api/types";
import { upload } from "../api/upload";
import { loadConversations } from "../chat/conversations";
import { errorMessage } from "../ui/toasts";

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
  const show = (progress: number) =>
    useImport.setState({ upload: { filename: file.name, progress } }, true);
  show(0);
  try {
    await follow(await upload<Import>("api/imports", file, { progress: show }));
  } catch (error) {
    useImport.setState({ error: errorMessage(error) }, true);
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
  if (!isRunning(job)) return loadConversations();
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
