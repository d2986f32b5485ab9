import { Lightbulb } from "lucide-react";
import { backendOf } from "../chat/backends";
import { modelOf, useModels } from "../chat/models";
import type { Thread } from "../chat/threads";
import { toastOnError } from "../ui/toasts";

/** Whether this chat's replies reason first. Shown only for a model that can do either. */
export function ThinkSwitch({ thread }: { thread: Thread }) {
  const state = useModels();
  const usual = modelOf(thread, state)?.think ?? null;
  if (usual === null) return null;
  const isOn = thread.settings.think ?? state.preferences?.think ?? usual;
  const settings = { ...thread.settings, think: !isOn };
  return (
    <button
      type="button"
      role="switch"
      className="think"
      aria-label="Think"
      aria-checked={isOn}
      title="Reason before answering: slower, and better at hard questions"
      onClick={() => toastOnError(backendOf(thread.kind).configure(thread, settings))}
    >
      <Lightbulb />
      <span>Think</span>
    </button>
  );
}
