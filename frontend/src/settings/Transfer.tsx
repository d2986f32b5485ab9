import { Download, Upload } from "lucide-react";
import { useEffect } from "react";
import type { Import } from "../api/types";
import { appUrl } from "../api/url";
import { ErrorNotice } from "../ui/ErrorNotice";
import { Facts } from "../ui/Facts";
import { Setting } from "../ui/Setting";
import { toastOnError } from "../ui/toasts";
import { isRunning, resumeImport, startImport, useImport } from "./imports";
import "./settings.css";

const STEPS = {
  queued: "Waiting to start",
  checking: "Checking the file",
  importing: "Importing",
  complete: "Import complete",
  failed: "Import failed",
};

export function Transfer() {
  const { upload, job, error } = useImport();
  useEffect(() => toastOnError(resumeImport()), []);
  return (
    <>
      <Setting
        label="Import chats"
        hint="From ChatGPT (ZIP or JSON), Open WebUI or Hearth. Chats imported before are skipped."
      >
        <label className="button">
          <Upload /> Choose a file
          <input
            type="file"
            className="offscreen"
            accept=".zip,.json"
            disabled={upload !== undefined || isRunning(job)}
            onChange={({ target }) => {
              if (target.files?.[0]) toastOnError(startImport(target.files[0]));
              target.value = "";
            }}
          />
        </label>
      </Setting>
      {error && <ErrorNotice>{error}</ErrorNotice>}
      {upload && (
        <div className="import">
          <Progress step="Uploading" {...upload} />
        </div>
      )}
      {job && <Report job={job} />}
      <Setting
        label="Export everything"
        hint="Both hold every branch and file, and import back whole. The ZIP is also for reading."
      >
        <a className="button" href={appUrl("api/export")} download>
          <Download /> JSON
        </a>
        <a className="button" href={appUrl("api/export?format=markdown")} download>
          <Download /> Markdown ZIP
        </a>
      </Setting>
    </>
  );
}

function Progress({
  step,
  filename,
  progress,
}: {
  step: string;
  filename: string;
  progress?: number;
}) {
  return (
    <>
      <p className="import-step">
        <strong role="status">{step}</strong> <span className="hint clipped">{filename}</span>
      </p>
      {progress !== undefined && <progress aria-label={step} value={progress} />}
    </>
  );
}

function Counts({ counts }: { counts: [string, number][] }) {
  if (counts.length === 0) return null;
  return <Facts facts={counts.map(([name, count]) => [name, count.toLocaleString()])} />;
}

function Report({ job }: { job: Import }) {
  const counts = Object.entries({
    "Chats imported": job.imported,
    "Chats with new messages": job.updated,
    "Imported before": job.skipped,
    Empty: job.empty,
    Damaged: job.damaged,
    "Messages added": job.messages,
    "Memories added": job.memories,
    "Files added": job.files,
    "Knowledge bases added": job.knowledge_bases,
  }).filter(([, count], index) => count > 0 || (index === 0 && job.status === "complete"));
  const leftOut = Object.entries(job.left_out);
  const partial = job.status === "complete" && !job.whole;
  return (
    <div className="import">
      <Progress
        step={partial ? "Imported, but not everything" : STEPS[job.status]}
        filename={job.filename}
        progress={isRunning(job) ? job.progress : undefined}
      />
      {job.error && <ErrorNotice>{job.error}</ErrorNotice>}
      <Counts counts={counts} />
      {leftOut.length > 0 && (
        <p className="import-step">
          <strong>Not imported</strong>
        </p>
      )}
      <Counts counts={leftOut} />
      {job.problems.map((problem, index) => (
        <p key={index} className="hint import-note">
          {problem}
        </p>
      ))}
    </div>
  );
}
