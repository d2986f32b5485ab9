import { api, data, hasCode, useSession } from "../api/client";
import { Field } from "../ui/Field";
import { Form } from "../ui/Form";
import { StandalonePage } from "../ui/StandalonePage";
import { toastOnError } from "../ui/toasts";

async function verify(value: (name: string) => string): Promise<void> {
  try {
    const body = { code: value("code") };
    useSession.setState(await data(api.POST("/api/session/code", { body })));
  } catch (error) {
    if (!hasCode(error, "conflict")) throw error;
    useSession.setState({ second_factor: false, sign_in_error: error.message });
  }
}

async function back(): Promise<void> {
  useSession.setState(await data(api.DELETE("/api/session")));
}

export function TwoStepPrompt() {
  return (
    <StandalonePage title="One more step" lead="Your account has two-step sign-in.">
      <Form action="Verify" submit={verify}>
        <Field
          label="Code"
          name="code"
          hint="From your authenticator app, or a recovery code."
          autoComplete="one-time-code"
          autoCapitalize="none"
          spellCheck={false}
          required
          autoFocus
        />
      </Form>
      <button className="link" onClick={() => toastOnError(back())}>
        Back
      </button>
    </StandalonePage>
  );
}
