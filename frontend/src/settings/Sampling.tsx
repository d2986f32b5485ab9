/** The same reply settings at two levels: one chat's, and the person's defaults. */
import { ChevronDown } from "lucide-react";
import { useState } from "react";
import type { ReplySettings } from "../api/types";
import { backendOf } from "../chat/backend";
import { savePreferences, useModels } from "../chat/models";
import { DEFAULT_SETTINGS, type Thread } from "../chat/threads";
import { Dialog } from "../ui/Dialog";
import { Field } from "../ui/Field";
import { Form } from "../ui/Form";
import { toast } from "../ui/toasts";
import "./settings.css";

export function SamplingDialog({ thread }: { thread: Thread }) {
  const preferences = useModels((models) => models.preferences);
  return (
    <Dialog title="Reply settings for this chat">
      <SamplingForm
        initial={thread.settings}
        inherited={preferences}
        closes
        save={(settings) => backendOf(thread.kind).configure(thread, settings)}
      />
    </Dialog>
  );
}

export function DefaultSampling() {
  const preferences = useModels((models) => models.preferences);
  if (!preferences) return null;
  const { model, temperature, top_p, max_tokens, tool } = preferences;
  const save = (settings: ReplySettings) =>
    savePreferences(settings).then(() => toast("Defaults saved."));
  return (
    <>
      <p className="hint">Your defaults. Any chat can have settings of its own.</p>
      <SamplingForm initial={{ model, temperature, top_p, max_tokens, tool }} save={save} />
    </>
  );
}

interface Props {
  initial: ReplySettings;
  /** The level that applies wherever these settings are left alone. */
  inherited?: ReplySettings;
  closes?: boolean;
  save: (settings: ReplySettings) => Promise<void>;
}

function SamplingForm({ initial, inherited, closes, save }: Props) {
  const models = useModels((state) => state.models);
  const [settings, setSettings] = useState(initial);
  const change = (part: Partial<ReplySettings>) => setSettings({ ...settings, ...part });
  // A model that was chosen and has since gone stays listed, so that it can be unchosen.
  const names = new Set([...models.map(({ id }) => id), ...(initial.model ? [initial.model] : [])]);
  const reset = (
    <button
      type="button"
      className="button quiet aside"
      onClick={() => setSettings(DEFAULT_SETTINGS)}
    >
      Reset
    </button>
  );
  return (
    <Form action="Save" closes={closes} extra={reset} submit={() => save(settings)}>
      <div className="field">
        <label htmlFor="model">Model</label>
        <div className="select">
          <select
            id="model"
            className="input"
            value={settings.model ?? ""}
            onChange={(event) => change({ model: event.target.value || null })}
          >
            <option value="">Default</option>
            {[...names].map((name) => (
              <option key={name} value={name}>
                {name}
                {models.some(({ id, foreign }) => id === name && foreign) && " (foreign server)"}
              </option>
            ))}
          </select>
          <ChevronDown />
        </div>
      </div>
      <Slider
        label="Temperature"
        hint="Lower is more predictable; higher is more inventive."
        min={0}
        max={2}
        value={settings.temperature}
        resting={inherited?.temperature ?? 0.6}
        change={(temperature) => change({ temperature })}
      />
      <Slider
        label="Top-p"
        hint="Lower keeps to the likeliest words."
        min={0.05}
        max={1}
        value={settings.top_p}
        resting={inherited?.top_p ?? 0.9}
        change={(top_p) => change({ top_p })}
      />
      <Field
        label="Longest reply, in tokens"
        type="number"
        min={1}
        placeholder="Default"
        value={settings.max_tokens ?? ""}
        onChange={(event) =>
          change({ max_tokens: event.target.value ? event.target.valueAsNumber : null })
        }
      />
    </Form>
  );
}

interface SliderProps {
  label: string;
  hint: string;
  min: number;
  max: number;
  value: number | null;
  /** Where the handle stands while no value is chosen. */
  resting: number;
  change: (value: number) => void;
}

function Slider({ label, hint, min, max, value, resting, change }: SliderProps) {
  const shown = value?.toFixed(2) ?? "Default";
  return (
    <div className={value === null ? "field slider unset" : "field slider"}>
      <label htmlFor={label}>{label}</label>
      <span className="hint" aria-hidden>
        {shown}
      </span>
      <input
        id={label}
        type="range"
        min={min}
        max={max}
        step={0.05}
        value={value ?? resting}
        aria-valuetext={shown}
        onChange={(event) => change(event.target.valueAsNumber)}
      />
      <p className="hint">{hint}</p>
    </div>
  );
}
