import { useState } from "react";
import { api, data, useSession } from "../api/client";
import { CopyButton } from "../ui/CopyButton";
import { Field } from "../ui/Field";
import { Form } from "../ui/Form";
import { Switch } from "../ui/Setting";
import { toastOnError } from "../ui/toasts";

async function allowPublicShares(public_shares: boolean): Promise<void> {
  useSession.setState(await data(api.PATCH("/api/admin/site", { body: { public_shares } })));
}

export function Admin() {
  const publicShares = useSession((session) => session.public_shares);
  const [invitation, setInvitation] = useState<{ username: string; url: string }>();

  async function invite(value: (name: string) => string) {
    const body = { username: value("username"), is_admin: value("admin") !== "" };
    const { url } = await data(api.POST("/api/admin/invitations", { body }));
    setInvitation({ username: body.username, url });
  }

  return (
    <>
      <Switch
        label="Allow public links"
        hint="People can share chats that open without signing in."
        on={publicShares}
        change={(on) => toastOnError(allowPublicShares(on))}
      />
      <Form
        action="Create invitation"
        persistAs="invitation"
        submit={invite}
        extra={
          <label className="aside check">
            {/* The key clears it with the name, or the next person would be an admin too. */}
            <input key={invitation?.url} type="checkbox" name="admin" /> Make them an admin
          </label>
        }
      >
        <Field
          label="Invite someone"
          name="username"
          placeholder="Their username"
          autoComplete="off"
          hint="You get a one-time link to pass on. For an existing name, it sets a new password."
          required
        />
      </Form>
      {invitation && (
        <div className="notice" role="status">
          <div>
            <p className="hint">Send this link to {invitation.username}</p>
            <p>{invitation.url}</p>
          </div>
          <CopyButton label="Copy link" text={() => invitation.url} />
        </div>
      )}
    </>
  );
}
