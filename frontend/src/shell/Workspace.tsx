import { Fragment, lazy, Suspense, useEffect } from "react";
import { isAnotherPerson } from "../account/SignIn";
import { Follower } from "../chat/follower";
import { loadModels, loadPreferences } from "../chat/models";
import { resumeOutbox } from "../chat/outbox";
import { openThread } from "../chat/threads";
import { isUploading } from "../files/tray";
import { loadLibrary } from "../library/conversations";
import { Sidebar } from "../sidebar/Sidebar";
import { ChatPage } from "../thread/ChatPage";
import { loadTools } from "../tools/catalogue";
import { useDialogs } from "../ui/Dialog";
import { attempt } from "../ui/toasts";
import { fetchDialogs } from "./dialogs";
import { holdsUnstored } from "./kept";
import { closeDrawer, toggleSidebar, useLayout } from "./layout";
import { openRoute } from "./openRoute";
import { useBackCloses } from "./overlays";
import { revalidate } from "./revision";
import { useRoute } from "./router";
import "./shell.css";
import { focusComposer, runShortcut } from "./shortcuts";

const KnowledgePage = lazy(() => import("../knowledge/KnowledgePage"));

/** Has the browser ask before the page closes. */
function warnOfLoss(event: BeforeUnloadEvent): void {
  if (!isAnotherPerson() && (holdsUnstored() || isUploading())) event.preventDefault();
}

/** Starts everything that runs while someone is signed in, and returns how to end it. */
function start(): () => void {
  const ended = new AbortController();
  const { signal } = ended;
  const follower = new Follower();
  const unsubscribe = useRoute.subscribe(openRoute);
  // A temporary chat is still here after a session that expired.
  const resumes = openThread()?.kind === "temporary" && useRoute.getState().page === "temporary";
  if (!resumes) openRoute(useRoute.getState());
  resumeOutbox();
  attempt(Promise.all([loadLibrary(), loadPreferences(), loadModels(signal), loadTools()]));
  addEventListener("keydown", runShortcut, { signal });
  addEventListener("beforeunload", warnOfLoss, { signal });
  // Without Redis, no event tells of what a command has changed.
  addEventListener("focus", revalidate, { signal });
  // Fetched ahead of need, so that dialogs open at once, and during an outage too.
  addEventListener("pointerdown", () => attempt(fetchDialogs()), { signal, once: true });
  return () => {
    ended.abort();
    unsubscribe();
    follower.close();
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
