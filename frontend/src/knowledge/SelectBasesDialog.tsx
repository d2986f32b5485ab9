import { useState } from "react";
import { selectBases, selectedBaseIds } from "../chat/knowledgeBases";
import type { Thread } from "../chat/threads";
import { Link } from "../routing/router";
import { closeDialog } from "../ui/Dialog";
import { FormDialog } from "../ui/FormDialog";
import { BaseChecklist } from "./BaseChecklist";

export default function SelectBasesDialog({ thread }: { thread: Thread }) {
  const [seen] = useState(selectedBaseIds(thread.id));
  const [ids, setIds] = useState(seen);
  const manage = (
    <Link to="knowledge" className="button quiet aside" onClick={closeDialog}>
      Manage
    </Link>
  );
  return (
    <FormDialog
      title="Knowledge bases"
      action="Save"
      submit={() => selectBases(thread, ids, seen)}
      extra={manage}
    >
      <BaseChecklist legend="Search these in this chat" chosen={ids} change={setIds} />
    </FormDialog>
  );
}
