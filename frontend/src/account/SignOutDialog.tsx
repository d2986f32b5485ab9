import { Confirm } from "../ui/Confirm";
import { signOut } from "./session";

export default function SignOutDialog() {
  return (
    <Confirm title="Sign out?" action="Discard and sign out" run={signOut}>
      This browser holds text or files that you have not sent or saved. Signing out removes them.
    </Confirm>
  );
}
