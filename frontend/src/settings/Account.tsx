import { endSession } from "../account/session";
import { api, changingSession, data, useSession } from "../api/client";
import { Dialog, openDialog } from "../ui/Dialog";
import { Field } from "../ui/Field";
import { Form } from "../ui/Form";
import { Setting } from "../ui/Setting";
import { toast } from "../ui/toasts";
import { EmailAddress } from "./EmailAddress";
import { PasswordField } from "./PasswordField";
import { TwoStep } from "./TwoStep";

export function Account() {
  const { user, features } = useSession();
  return (
    <>
      <Setting label="Username">
        <span>{user?.username}</span>
      </Setting>
      {user?.has_password && (
        <>
          <Setting label="Password">
            <button className="button" onClick={() => openDialog(<ChangePassword />)}>
              Change password
            </button>
          </Setting>
          <TwoStep />
          <EmailAddress />
        </>
      )}
      {features.self_deletion && (
        <Setting
          label="Delete account"
          hint="Removes your chats, projects, memories and links for good."
        >
          <button className="button danger" onClick={() => openDialog(<DeleteAccount />)}>
            Delete account
          </button>
        </Setting>
      )}
    </>
  );
}

function ChangePassword() {
  async function change(value: (name: string) => string) {
    const body = { current_password: value("current"), password: value("new") };
    useSession.setState(await data(changingSession(api.POST("/api/account/password", { body }))));
    toast("Password changed.");
  }
  return (
    <Dialog title="Change password">
      <Form action="Change password" closes submit={change}>
        <Field
          label="Current password"
          name="current"
          type="password"
          autoComplete="current-password"
          required
          data-autofocus
        />
        <Field
          label="New password"
          name="new"
          type="password"
          autoComplete="new-password"
          required
        />
      </Form>
    </Dialog>
  );
}

function DeleteAccount() {
  const hasPassword = useSession(({ user }) => user?.has_password);
  const remove = (value: (name: string) => string) =>
    endSession(() => api.POST("/api/account/delete", { body: { password: value("password") } }));
  return (
    <Dialog title="Delete your account?">
      <Form action="Delete everything" danger closes submit={remove}>
        <p>
          Your account and all its data will be deleted. This cannot be undone, so export your chats
          first if you want to keep them.
        </p>
        {hasPassword && <PasswordField />}
      </Form>
    </Dialog>
  );
}
