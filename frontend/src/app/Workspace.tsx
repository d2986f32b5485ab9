import { Fragment, lazy, Suspense, useEffect } from "react";
import { hasUserChanged } from "../account/SignIn";
import { revalidate } from "../api/revalidation";
import { loadConversations } from "../chat/conversations";
import { loadModels, loadPreferences } from "../chat/models";
import { openRoute } from "../chat/openRoute";
import { resumeOutbox } from "../chat/outbox";
import { LiveSync } from "../chat/sync";
import { openThread } from "../chat/threads";
import { isUploading } from "../files/attachments";
import { useBackCloses } from "../routing/history";
import { useRoute } from "../routing/router";
import { runShortcut } from "../shortcuts/shortcuts";
import { Sidebar } from "../sidebar/Sidebar";
import { hasMemoryOnlyData } from "../storage/unsaved";
import { ChatPage } from "../thread/ChatPage";
import { loadTools } from "../tools/available";
import { useDialogs } from "../ui/Dialog";
import { focusComposer } from "../ui/focus";
import { closeDrawer, toggleSidebar, useLayout } from "../ui/layout";
import { toastOnError } from "../ui/toasts";
import "./app.css";

const KnowledgePage = lazy(() => import("../knowledge/KnowledgePage"));

/** Has the browser ask before the page closes. */
function warnOfLoss(event: BeforeUnloadEvent): void {
  if (!hasUserChanged() && (hasMemoryOnlyData() || isUploading())) event.preventDefault();
}

/** Starts everything that runs while someone is signed in, and returns how to end it. */
function start(): () => void {
  const ended = new AbortController();
  const { signal } = ended;
  const sync = new LiveSync();
  const unsubscribe = useRoute.subscribe(openRoute);
  // A temporary chat is still here after a session that expired.
  const resumes = openThread()?.kind === "temporary" && useRoute.getState().page === "temporary";
  if (!resumes) openRoute(useRoute.getState());
  resumeOutbox();
  toastOnError(
    Promise.all([loadConversations(), loadPreferences(), loadModels(signal), loadTools()]),
  );
  addEventListener("keydown", runShortcut, { signal });
  addEventListener("beforeunload", warnOfLoss, { signal });
  // Without Redis, no event tells of what a command has changed.
  addEventListener("focus", revalidate, { signal });
  // Fetched ahead of need, so that dialogs open at once, and during an outage too.
  // They are all in one chunk (see vite.config.ts), so one of them brings the rest.
  addEventListener("pointerdown", () => toastOnError(import("../settings/SettingsDialog")), {
    signal,
    once: true,
  });
  return () => {
    ended.abort();
    unsubscribe();
    sync.close();
    useDialogs.setState({ stack: [] });
  };
}

export function Workspace() {
  const { narrow, sidebarOpen } = useLayout();
  const { stack } = useDialogs();
  const { page, id } = useRoute();
  const covered = narrow && sidebarOpen;
  useEffect(() => start(), []);
  useBackCloses(closeDrawer, covered);
  return (
    <div className="workspace">
      <button className="button skip" onClick={focusComposer}>
        Skip to the message box
      </button>
      <Sidebar open={sidebarOpen} />
      {covered && <div className="scrim" onClick={toggleSidebar} />}
      <main inert={covered} tabIndex={-1}>
        {page === "knowledge" ? (
          <Suspense>
            <KnowledgePage key={id} id={id} />
          </Suspense>
        ) : (
          <ChatPage />
        )}
      </main>
      {stack.map((dialog, depth) => (
        <Fragment key={depth}>{dialog}</Fragment>
      ))}
    </div>
  );
}
