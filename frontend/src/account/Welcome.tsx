import { useCallback, useState } from "react";
import { api, data, useSession } from "../api/client";
import { Link, navigate } from "../routing/router";
import { PasswordField, UsernameField } from "../ui/Field";
import { Form } from "../ui/Form";
import { StandalonePage } from "../ui/StandalonePage";
import { useLoaded } from "../ui/useLoaded";

/** Where a one-time link leads: the first admin's, an invitation, or a new password. */
export default function Welcome() {
  const [token] = useState(() => location.hash.slice(1));
  const inspect = useCallback(
    () => data(api.POST("/api/links/inspect", { body: { token } })),
    [token],
  );
  const { data: link, error } = useLoaded(inspect);

  if (error) {
    return (
      <StandalonePage title="This link does not work" lead={error}>
        <Link to="" className="button">
          Go to sign-in
        </Link>
      </StandalonePage>
    );
  }
  if (!link) return null;

  async function redeem(value: (name: string) => string) {
    const body = { token, username: value("username"), password: value("password") };
    const session = await data(api.POST("/api/links/redeem", { body }));
    navigate("", { replace: true });
    useSession.setState(session);
  }

  const first = link.username === null;
  return (
    <StandalonePage
      title="Welcome to Hearth"
      lead={
        first
          ? "Make the first account. It will be the admin."
          : "Choose a password for your account."
      }
    >
      <Form action={first ? "Create account" : "Save and sign in"} submit={redeem}>
        <UsernameField
          label="Username"
          defaultValue={link.username ?? ""}
          readOnly={!first}
          autoFocus={first}
        />
        <PasswordField
          label="Password"
          autoComplete="new-password"
          hint="A few unrelated words make a good one."
          autoFocus={!first}
        />
      </Form>
    </StandalonePage>
  );
}
