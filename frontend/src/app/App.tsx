import { lazy, Suspense } from "react";
import { hasUserChanged, SignIn } from "../account/SignIn";
import { refreshSession, useSession } from "../api/client";
import { useRoute } from "../routing/router";
import { StandalonePage } from "../ui/StandalonePage";
import { Toaster } from "../ui/Toaster";
import { useLoaded } from "../ui/useLoaded";
import { ErrorBoundary } from "./ErrorBoundary";
import { linkError, LinkErrorPage } from "./LinkErrorPage";
import { Workspace } from "./Workspace";

const Welcome = lazy(() => import("../account/Welcome"));
const SharedPage = lazy(() => import("../sharing/SharedPage"));

const start = () => refreshSession().then(() => true);

export function App() {
  return (
    <ErrorBoundary>
      <Suspense>
        <Page />
      </Suspense>
      <Toaster />
    </ErrorBoundary>
  );
}

function Page() {
  const { data: started, error, reload } = useLoaded(start);
  const userId = useSession(({ user }) => user?.id);
  const { page, id } = useRoute();
  if (error) {
    return (
      <StandalonePage title="Hearth is not answering" lead={error}>
        <button className="button primary" onClick={reload}>
          Try again
        </button>
      </StandalonePage>
    );
  }
  if (!started) return null;
  if (linkError) return <LinkErrorPage body={linkError} />;
  if (page === "welcome") return <Welcome />;
  if (page === "share") return <SharedPage key={userId} id={id} />;
  // Until the fresh page arrives, this one's memory holds the last person's chats.
  if (hasUserChanged()) return null;
  return userId === undefined ? <SignIn /> : <Workspace key={userId} />;
}
