import { backendOf } from "../chat/backends";
import { draftKey } from "../chat/drafts";
import { useModels } from "../chat/models";
import { useThreads, type Thread } from "../chat/threads";
import { Dialog } from "../ui/Dialog";
import { patchOf, type Edits } from "../ui/edits";
import { SamplingForm } from "./SamplingForm";

export default function SamplingDialog({ thread: opened }: { thread: Thread }) {
  const preferences = useModels((models) => models.preferences);
  const thread = useThreads(({ threads }) => threads[opened.id]) ?? opened;
  function save(edits: Edits) {
    const { expected, ...changed } = patchOf(edits);
    return backendOf(thread.kind).configure(thread, { ...thread.settings, ...changed }, expected);
  }
  return (
    <Dialog title="Reply settings for this chat">
      <SamplingForm
        persistAs={`${draftKey(opened)}:sampling`}
        saved={thread.settings}
        inherited={preferences}
        closes
        save={save}
      />
    </Dialog>
  );
}
