import { useEffect } from "react";
import { SignIn } from "../account/SignIn";
import { errorOf, useSession } from "../api/client";
import { appUrl } from "../api/url";
import { StandalonePage } from "../ui/StandalonePage";

/** What the server says when a link to one of its routes, such as a file's, is refused. */
export const linkError = document.querySelector<HTMLMetaElement>("meta[name=refusal]")?.content;

/** Stands at the link's own address, so a reload tries it again. */
export function LinkErrorPage({ body }: { body: string }) {
  const { code, message } = errorOf(500, body);
  const signedOut = useSession(({ user }) => user === null);
  useEffect(() => {
    if (signedOut) return useSession.subscribe(({ user }) => user && location.reload());
  }, [signedOut]);
  if (code === "unauthenticated" && signedOut) return <SignIn lead="Sign in to open this link." />;
  const causes: Record<string, string> = {
    not_found: "What it led to was deleted, or is no longer shared with you.",
    unauthenticated: "You were signed out when you opened it.",
  };
  return (
    <StandalonePage title="This link does not open" lead={causes[code] ?? message}>
      <a className="button" href={appUrl(".")}>
        Go to Hearth
      </a>
    </StandalonePage>
  );
}
