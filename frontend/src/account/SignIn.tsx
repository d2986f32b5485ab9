import { api, data, useSession } from "../api/client";
import { Field } from "../ui/Field";
import { Form } from "../ui/Form";
import { Front } from "./Front";

/** Who this page has loaded chats for. Anyone else must get a fresh page. */
let known: number | undefined;
useSession.subscribe(({ user }) => {
  known ??= user?.id;
  if (user && user.id !== known) location.reload();
});

async function signIn(value: (name: string) => string): Promise<void> {
  const body = { username: value("username"), password: value("password") };
  useSession.setState(await data(api.POST("/api/session", { body })));
}

export function SignIn({ lead = "Sign in to your team’s Hearth." }: { lead?: string }) {
  const needsSetup = useSession((session) => session.needs_setup);
  if (needsSetup) {
    return (
      <Front
        title="Almost there"
        lead="To make the first account, open the one-time link that Hearth printed in the terminal when it started."
      />
    );
  }
  return (
    <Front title="Welcome back" lead={lead}>
      <Form action="Sign in" submit={signIn}>
        <Field
          label="Username"
          name="username"
          autoComplete="username"
          autoCapitalize="none"
          required
          autoFocus
        />
        <Field
          label="Password"
          name="password"
          type="password"
          autoComplete="current-password"
          required
        />
      </Form>
    </Front>
  );
}
