import { api } from "../api/client";
import { Dialog } from "../ui/Dialog";
import { Field } from "../ui/Field";
import { Form } from "../ui/Form";
import { toast } from "../ui/toasts";

interface Props {
  /** The memory to change. Without it, a new one is made. */
  id?: string;
  text?: string;
  onSaved?: () => void;
}

export function MemoryDialog({ id, text, onSaved = () => toast("Saved to memory.") }: Props) {
  async function save(value: (name: string) => string) {
    const body = { text: value("text") };
    if (id)
      await api.PATCH("/api/memories/{memory_id}", { params: { path: { memory_id: id } }, body });
    else await api.POST("/api/memories", { body });
    onSaved();
  }
  return (
    <Dialog title={id ? "Edit memory" : "Save to memory"}>
      <Form action="Save" closes submit={save}>
        <Field
          label="What to remember"
          name="text"
          rows={4}
          defaultValue={text}
          hint="One short fact works best."
          required
          data-autofocus
        />
      </Form>
    </Dialog>
  );
}
