import { useState } from "react";
import { api, useSession } from "../api/client";
import { UsernameField } from "../ui/Field";
import { Form } from "../ui/Form";
import { StandalonePage } from "../ui/StandalonePage";

export function ForgotPassword({ back }: { back: () => void }) {
  const byMail = useSession((session) => session.password_reset);
  const [sent, setSent] = useState(false);

  async function request(value: (name: string) => string) {
    await api.POST("/api/links/request", { body: { name: value("name") } });
    setSent(true);
  }

  const offer = byMail ? "Hearth can mail you a link." : "Ask an admin for a new sign-in link.";
  return (
    <StandalonePage
      title={sent ? "Check your mail" : "Get a new password"}
      lead={sent ? "If that account has a mail address, a link is on its way." : offer}
    >
      {byMail && !sent && (
        <Form action="Send the link" submit={request}>
          <UsernameField label="Username or mail address" name="name" autoFocus />
        </Form>
      )}
      <button className="link" onClick={back}>
        Back to sign-in
      </button>
    </StandalonePage>
  );
}
