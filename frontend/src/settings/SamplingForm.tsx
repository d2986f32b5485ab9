/** The same reply settings at two levels: one chat's, and the person's defaults. */
import { ChevronDown } from "lucide-react";
import type { Model, ReplySettings } from "../api/types";
import { modelNamed, savePreferences, useModels } from "../chat/models";
import { DEFAULT_SETTINGS } from "../chat/threads";
import { Conflict } from "../ui/Conflict";
import { edit, patchOf, useEdits, type Edits } from "../ui/edits";
import { Field } from "../ui/Field";
import { Form } from "../ui/Form";
import { toast } from "../ui/toasts";
import "./settings.css";

export function DefaultSampling() {
  const preferences = useModels((models) => models.preferences);
  if (!preferences) return null;
  const save = (edits: Edits) => savePreferences(edits).then(() => toast("Defaults saved."));
  return (
    <>
      <p className="hint">Your defaults. Any chat can have settings of its own.</p>
      <SamplingForm persistAs="sampling" saved={preferences} save={save} />
    </>
  );
}

interface Props {
  persistAs: string;
  saved: ReplySettings;
  /** The level that applies wherever these settings are left alone. */
  inherited?: ReplySettings;
  closes?: boolean;
  save: (edits: Edits) => Promise<void>;
}

export function SamplingForm({ persistAs, saved, inherited, closes, save }: Props) {
  const models = useModels((state) => state.models);
  const edits = useEdits(persistAs);
  const settings: ReplySettings = { ...saved, ...patchOf(edits) };
  function change(part: Partial<ReplySettings>) {
    for (const name of Object.keys(part) as (keyof ReplySettings)[])
      edit(persistAs, name, part[name] ?? null, saved[name] ?? null);
  }
  const conflict = (name: keyof ReplySettings) => (
    <Conflict field={name} saved={saved[name] ?? null} />
  );
  // A model that was chosen and has since gone stays listed, so that it can be unchosen.
  const names = new Set([
    ...models.map(({ id }) => id),
    ...[saved, settings].flatMap(({ model }) => model ?? []),
  ]);
  const model = modelNamed(settings.model ?? inherited?.model, models) ?? models[0];
  const reset = (
    <button type="button" className="button quiet aside" onClick={() => change(DEFAULT_SETTINGS)}>
      Reset
    </button>
  );
  return (
    <Form
      action="Save"
      persistAs={persistAs}
      closes={closes}
      extra={reset}
      submit={(_, edits) => save(edits)}
    >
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
                {models.some(({ id, foreign }) => id === name && foreign) && " (external provider)"}
                {models.length > 0 && fateOf(name, models)}
              </option>
            ))}
          </select>
          <ChevronDown />
        </div>
      </div>
      {conflict("model")}
      <Slider
        label="Temperature"
        hint="Lower is more predictable; higher is more inventive."
        min={0}
        max={2}
        value={settings.temperature}
        fallback={inherited?.temperature ?? model?.temperature ?? 1}
        change={(temperature) => change({ temperature })}
      />
      {conflict("temperature")}
      <Slider
        label="Top-p"
        hint="Lower keeps to the likeliest words."
        min={0.05}
        max={1}
        value={settings.top_p}
        fallback={inherited?.top_p ?? model?.top_p ?? 1}
        change={(top_p) => change({ top_p })}
      />
      {conflict("top_p")}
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
      {conflict("max_tokens")}
      {conflict("tool")}
      {conflict("think")}
    </Form>
  );
}

function fateOf(name: string, models: Model[]): string {
  const now = modelNamed(name, models);
  if (!now) return " (no longer offered)";
  return now.id === name ? "" : ` (now ${now.id})`;
}

interface SliderProps {
  label: string;
  hint: string;
  min: number;
  max: number;
  value: number | null;
  /** Where the handle stands while no value is chosen. */
  fallback: number;
  change: (value: number) => void;
}

function Slider({ label, hint, min, max, value, fallback, change }: SliderProps) {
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
        value={value ?? fallback}
        aria-valuetext={shown}
        onChange={(event) => change(event.target.valueAsNumber)}
      />
      <p className="hint">{hint}</p>
    </div>
  );
}
