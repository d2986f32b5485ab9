import { Monitor, Moon, Sun } from "lucide-react";
import { MAX_LENGTH } from "../api/limits";
import { savePreferences, useModels } from "../chat/models";
import { InstructionsNotice } from "../moderation/Cases";
import type { Edits } from "../ui/edits";
import { Field } from "../ui/Field";
import { Form } from "../ui/Form";
import { Setting } from "../ui/Setting";
import { setTheme, useTheme } from "../ui/theme";
import { toast } from "../ui/toasts";
import { VoiceSettings } from "./VoiceSettings";

const THEMES = [
  { value: "system", label: "System", icon: Monitor },
  { value: "light", label: "Light", icon: Sun },
  { value: "dark", label: "Dark", icon: Moon },
];

async function save(edits: Edits): Promise<void> {
  await savePreferences(edits);
  toast("Instructions saved.");
}

export function General() {
  const theme = useTheme();
  const preferences = useModels((models) => models.preferences);
  return (
    <>
      <Setting label="Theme">
        <div className="segments" role="group" aria-label="Theme">
          {THEMES.map(({ value, label, icon: Icon }) => (
            <button
              key={value}
              className="button quiet"
              aria-pressed={value === theme}
              onClick={() => setTheme(value)}
            >
              <Icon /> {label}
            </button>
          ))}
        </div>
      </Setting>
      <VoiceSettings />
      {preferences && (
        <Form action="Save" persistAs="instructions" submit={(_, edits) => save(edits)}>
          <Field
            label="Custom instructions"
            name="instructions"
            rows={8}
            maxLength={MAX_LENGTH.instructions}
            defaultValue={preferences.instructions}
            placeholder="I work in finance. Keep answers short, and use British spelling."
            hint="What Hearth should know about you, and how it should answer, in every chat."
          />
          <InstructionsNotice text={preferences.instructions} />
        </Form>
      )}
    </>
  );
}
