import { useState } from "react";
import type { Thread } from "../chat/threads";
import { counted } from "../files/stored";
import { Link } from "../shell/router";
import { closeDialog, Dialog } from "../ui/Dialog";
import { Form } from "../ui/Form";
import { useLoaded } from "../ui/useLoaded";
import { choose, chosenIds, loadBases } from "./bases";
import { Checklist } from "./Checklist";

interface Props {
  legend: string;
  chosen: string[];
  change: (ids: string[]) => void;
}

export function BaseChecklist(props: Props) {
  const { data, error } = useLoaded(loadBases);
  const options = (data?.items ?? []).map(({ id, name, file_count }) => ({
    id,
    name,
    hint: counted(file_count, "file"),
  }));
  const none = data && !options.length ? "You have none yet. Make one under Knowledge." : undefined;
  return <Checklist {...props} options={options} note={error ?? none} />;
}

export function ChooseBases({ thread }: { thread: Thread }) {
  const [seen] = useState(chosenIds(thread.id));
  const [ids, setIds] = useState(seen);
  const manage = (
    <Link to="knowledge" className="button quiet aside" onClick={closeDialog}>
      Manage
    </Link>
  );
  return (
    <Dialog title="Knowledge bases">
      <Form action="Save" closes submit={() => choose(thread, ids, seen)} extra={manage}>
        <BaseChecklist legend="Search these in this chat" chosen={ids} change={setIds} />
      </Form>
    </Dialog>
  );
}
