import { useState } from "react";
import { api, data } from "../api/client";
import type { TwoStepSetup } from "../api/types";
import { closeDialog, Dialog, openDialog } from "../ui/Dialog";
import { ErrorNotice } from "../ui/ErrorNotice";
import { Field, PasswordField } from "../ui/Field";
import { Form } from "../ui/Form";
import { FormDialog } from "../ui/FormDialog";
import { Setting } from "../ui/Setting";
import { useLoaded } from "../ui/useLoaded";
import { Secret } from "./Secret";

type Value = (name: string) => string;

const load = () => data(api.GET("/api/account/totp"));
const withPassword = (value: Value) => ({ body: { password: value("password") } });

export function TwoStep() {
  const { data: state, error, reload } = useLoaded(load);
  if (!state) return error && <ErrorNotice>{error}</ErrorNotice>;
  if (!state.enabled) {
    return (
      <Setting label="Two-step sign-in" hint="Also asks for a code from an authenticator app.">
        <button className="button" onClick={() => openDialog(<SetUp done={reload} />)}>
          Set up
        </button>
      </Setting>
    );
  }
  return (
    <Setting
      label="Two-step sign-in"
      hint={`On. Recovery codes left: ${state.recovery_codes_left}.`}
    >
      <button className="button" onClick={() => openDialog(<Renew done={reload} />)}>
        New codes
      </button>
      <button className="button" onClick={() => openDialog(<TurnOff done={reload} />)}>
        Turn off
      </button>
    </Setting>
  );
}

function SetUp({ done }: { done: () => void }) {
  const [setup, setSetup] = useState<TwoStepSetup>();
  const [codes, setCodes] = useState<string[]>();

  async function begin(value: Value) {
    setSetup(await data(api.POST("/api/account/totp", withPassword(value))));
  }
  async function confirm(value: Value) {
    const body = { code: value("code") };
    setCodes((await data(api.POST("/api/account/totp/confirm", { body }))).recovery_codes);
    done();
  }

  return (
    <Dialog title="Two-step sign-in">
      {!setup && (
        <Form action="Continue" submit={begin}>
          <PasswordField label="Your password" data-autofocus />
        </Form>
      )}
      {setup && !codes && (
        <Form action="Turn on" submit={confirm}>
          <p>Scan this with an authenticator app, or type the key into it.</p>
          <img className="qr" src={setup.qr} alt="QR code of the key below" />
          <Secret text={setup.secret} copy="Copy key" />
          <Field
            label="The code that the app shows"
            name="code"
            inputMode="numeric"
            autoComplete="one-time-code"
            required
            autoFocus
          />
        </Form>
      )}
      {codes && <RecoveryCodes codes={codes} />}
    </Dialog>
  );
}

function Renew({ done }: { done: () => void }) {
  const [codes, setCodes] = useState<string[]>();
  async function renew(value: Value) {
    const call = api.POST("/api/account/totp/recovery-codes", withPassword(value));
    setCodes((await data(call)).recovery_codes);
    done();
  }
  return (
    <Dialog title="New recovery codes">
      {codes ? (
        <RecoveryCodes codes={codes} />
      ) : (
        <Form action="Make new codes" submit={renew}>
          <p>The codes that you have now will stop working.</p>
          <PasswordField label="Your password" data-autofocus />
        </Form>
      )}
    </Dialog>
  );
}

function TurnOff({ done }: { done: () => void }) {
  const turnOff = (value: Value) =>
    api.POST("/api/account/totp/disable", withPassword(value)).then(done);
  return (
    <FormDialog title="Turn off two-step sign-in?" action="Turn off" danger submit={turnOff}>
      <PasswordField label="Your password" data-autofocus />
    </FormDialog>
  );
}

function RecoveryCodes({ codes }: { codes: string[] }) {
  return (
    <div className="form">
      <p>
        Keep these recovery codes somewhere safe. Each signs you in once without the app, and they
        are not shown again.
      </p>
      <Secret text={codes.join("\n")} copy="Copy codes" />
      <div className="buttons">
        <button className="button primary" onClick={closeDialog} autoFocus>
          I have saved them
        </button>
      </div>
    </div>
  );
}
