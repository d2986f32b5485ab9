import { api, data } from "../api/client";
import { openDialog } from "../ui/Dialog";
import { ErrorNotice } from "../ui/ErrorNotice";
import { Field, PasswordField } from "../ui/Field";
import { FormDialog } from "../ui/FormDialog";
import { Setting } from "../ui/Setting";
import { useLoaded } from "../ui/useLoaded";

const load = () => data(api.GET("/api/account/email"));

export function EmailAddress() {
  const { data: account, error, reload } = useLoaded(load);
  if (!account) return error && <ErrorNotice>{error}</ErrorNotice>;
  const { email } = account;

  function save(value: (name: string) => string) {
    const body = { email: value("email"), password: value("password") };
    return api.POST("/api/account/email", { body }).then(reload);
  }
  const change = () =>
    openDialog(
      <FormDialog title="Mail address" action="Save" submit={save}>
        <Field
          label="Address"
          name="email"
          type="email"
          autoComplete="email"
          defaultValue={email}
          hint="Leave it empty to have none."
          data-autofocus
        />
        <PasswordField label="Your password" />
      </FormDialog>,
    );

  return (
    <Setting label="Mail address" hint={email || "For a link if you forget your password."}>
      <button className="button" onClick={change}>
        {email ? "Change address" : "Add an address"}
      </button>
    </Setting>
  );
}
