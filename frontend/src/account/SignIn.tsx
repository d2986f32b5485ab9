import { useState } from "react";
import { api, data, useSession } from "../api/client";
import { appUrl } from "../api/url";
import { ErrorNotice } from "../ui/ErrorNotice";
import { PasswordField, UsernameField } from "../ui/Field";
import { Form } from "../ui/Form";
import { StandalonePage } from "../ui/StandalonePage";
import { toastOnError } from "../ui/toasts";
import { ForgotPassword } from "./ForgotPassword";
import { TwoStepPrompt } from "./TwoStepPrompt";

/** The page of the admin panel that sent a signed-out visitor here. */
function panelPage(): string | undefined {
  const next = new URLSearchParams(location.search).get("next");
  return next?.startsWith("admin/") ? next : undefined;
}

/** Who this page has loaded chats for. Anyone else must get a fresh page. */
let loadedUserId: number | undefined;

export function hasUserChanged(): boolean {
  const { user } = useSession.getState();
  return !!user && user.id !== loadedUserId;
}

useSession.subscribe(({ user }) => {
  loadedUserId ??= user?.id;
  if (hasUserChanged()) location.reload();
  const next = panelPage();
  if (next && (user?.is_admin || user?.is_moderator)) location.replace(appUrl(next));
});

async function signIn(value: (name: string) => string): Promise<void> {
  const body = { username: value("username"), password: value("password") };
  useSession.setState(await data(api.POST("/api/session", { body })));
}

async function redirectToProvider(id: string): Promise<void> {
  const body = { id, next: panelPage() };
  location.assign((await data(api.POST("/api/session/provider", { body }))).url);
}

export function SignIn({ lead = "Sign in to your team’s Hearth." }: { lead?: string }) {
  const { needs_setup, second_factor, providers, sign_in_error } = useSession();
  const [forgotten, setForgotten] = useState(false);
  if (second_factor) return <TwoStepPrompt />;
  if (forgotten) return <ForgotPassword back={() => setForgotten(false)} />;
  if (needs_setup) {
    return (
      <StandalonePage
        title="Almost there"
        lead="To make the first account, open the one-time link that Hearth printed in the terminal when it started."
      />
    );
  }
  return (
    <StandalonePage title="Welcome back" lead={lead}>
      {sign_in_error && <ErrorNotice>{sign_in_error}</ErrorNotice>}
      {providers.length > 0 && (
        <div className="providers">
          {providers.map(({ id, name }) => (
            <button
              key={id}
              className="button"
              onClick={() => toastOnError(redirectToProvider(id))}
            >
              <span className="clipped">Continue with {name}</span>
            </button>
          ))}
          <p className="hint">or</p>
        </div>
      )}
      <Form action="Sign in" submit={signIn}>
        <UsernameField label="Username" autoFocus />
        <PasswordField label="Password" />
      </Form>
      <button className="link" onClick={() => setForgotten(true)}>
        Forgotten your password?
      </button>
    </StandalonePage>
  );
}
