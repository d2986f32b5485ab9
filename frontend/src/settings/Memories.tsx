import { Pencil, Plus, Trash2 } from "lucide-react";
import { api } from "../api/client";
import type { Memory } from "../api/types";
import { Confirm } from "../ui/Confirm";
import { openDialog } from "../ui/Dialog";
import { ErrorNotice } from "../ui/ErrorNotice";
import { IconButton } from "../ui/IconButton";
import { Switch } from "../ui/Setting";
import { toastOnError } from "../ui/toasts";
import MemoryDialog from "./MemoryDialog";
import { useMemories } from "./useMemories";

export function Memories() {
  const { data: memories, error, reload } = useMemories();
  if (!memories) return error && <ErrorNotice>{error}</ErrorNotice>;

  const enable = (enabled: boolean) =>
    toastOnError(api.PATCH("/api/memories", { body: { enabled } }).then(reload));
  const edit = (memory?: Memory) => openDialog(<MemoryDialog {...memory} onSaved={reload} />);
  const remove = ({ id }: Memory) =>
    toastOnError(
      api.DELETE("/api/memories/{memory_id}", { params: { path: { memory_id: id } } }).then(reload),
    );
  const clear = () =>
    openDialog(
      <Confirm
        title="Delete all memories?"
        action="Delete all"
        run={() => api.DELETE("/api/memories").then(reload)}
      >
        Hearth will forget every fact that you saved. This cannot be undone.
      </Confirm>,
    );

  return (
    <>
      <Switch
        label="Use memory"
        hint="Facts that you save are known in all your chats. Nothing is saved unless you ask."
        on={memories.enabled}
        change={enable}
      />
      {memories.items.length === 0 ? (
        <p className="empty">Nothing is saved yet.</p>
      ) : (
        <ul className="plain-list rows">
          {memories.items.map((memory) => (
            <li key={memory.id}>
              <p dir="auto">{memory.text}</p>
              <IconButton icon={Pencil} label="Edit memory" onClick={() => edit(memory)} />
              <IconButton icon={Trash2} label="Delete memory" onClick={() => remove(memory)} />
            </li>
          ))}
        </ul>
      )}
      <div className="buttons">
        {memories.items.length > 0 && (
          <button className="button quiet aside" onClick={clear}>
            Delete all
          </button>
        )}
        <button className="button" onClick={() => edit()}>
          <Plus /> Add a memory
        </button>
      </div>
    </>
  );
}
