import { api } from "../api/client";
import { MAX_LENGTH } from "../api/limits";
import { confirmRedaction } from "../moderation/redaction";
import { patchOf, type Edits } from "../ui/edits";
import { Field } from "../ui/Field";
import { FormDialog } from "../ui/FormDialog";
import { toast } from "../ui/toasts";
import { useMemories } from "./useMemories";

interface Props {
  /** The memory to change. Without it, a new one is made. */
  id?: string;
  text?: string;
  /** The name under which unsaved text is kept. */
  persistAs?: string;
  onSaved?: () => void;
}

export default function MemoryDialog({
  id,
  text,
  persistAs = `memory:${id ?? "new"}`,
  onSaved = () => toast("Saved to memory."),
}: Props) {
  const memories = useMemories().data?.items;
  const current = memories?.find((memory) => memory.id === id);
  const isDeleted = id && memories && !current;

  async function save(value: (name: string) => string, edits: Edits) {
    const body = { text: value("text") };
    await confirmRedaction(body.text, "Save");
    if (!id || isDeleted) await api.POST("/api/memories", { body });
    else if (edits.text) {
      const request = { params: { path: { memory_id: id } }, body: { ...body, ...patchOf(edits) } };
      await api.PATCH("/api/memories/{memory_id}", request);
    }
    onSaved();
  }
  return (
    <FormDialog
      title={id ? "Edit memory" : "Save to memory"}
      action={isDeleted ? "Save as new" : "Save"}
      persistAs={persistAs}
      submit={save}
    >
      <Field
        label="What to remember"
        name="text"
        rows={4}
        maxLength={MAX_LENGTH.memory}
        defaultValue={current?.text ?? text}
        hint={isDeleted ? "This memory was deleted elsewhere." : "One short fact works best."}
        required
        data-autofocus
      />
    </FormDialog>
  );
}
