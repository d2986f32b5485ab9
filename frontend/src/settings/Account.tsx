import { endSession } from "../account/session";
import { api, changingSession, data, useSession } from "../api/client";
import { openDialog } from "../ui/Dialog";
import { PasswordField } from "../ui/Field";
import { FormDialog } from "../ui/FormDialog";
import { Setting } from "../ui/Setting";
import { toast } from "../ui/toasts";
import { EmailAddress } from "./EmailAddress";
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
    <FormDialog title="Change password" action="Change password" submit={change}>
      <PasswordField label="Current password" name="current" data-autofocus />
      <PasswordField label="New password" name="new" autoComplete="new-password" />
    </FormDialog>
  );
}

function DeleteAccount() {
  const hasPassword = useSession(({ user }) => user?.has_password);
  const remove = (value: (name: string) => string) =>
    endSession(() => api.POST("/api/account/delete", { body: { password: value("password") } }));
  return (
    <FormDialog title="Delete your account?" action="Delete everything" danger submit={remove}>
      <p>
        Your account and all its data will be deleted. This cannot be undone, so export your chats
        first if you want to keep them.
      </p>
      {hasPassword && <PasswordField label="Your password" data-autofocus />}
    </FormDialog>
  );
}
