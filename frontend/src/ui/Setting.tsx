import type { PropsWithChildren } from "react";
import "./setting.css";

interface Props {
  label: string;
  hint?: string;
}

/** A row with words on the left and a control on the right. */
export function Setting({ label, hint, children }: PropsWithChildren<Props>) {
  return (
    <div className="setting">
      <div>
        <p>{label}</p>
        {hint && <p className="hint">{hint}</p>}
      </div>
      <div className="buttons">{children}</div>
    </div>
  );
}

type SwitchProps = Props & { on: boolean; change: (on: boolean) => void };

/** A setting that is on or off. */
export function Switch({ on, change, ...words }: SwitchProps) {
  return (
    <Setting {...words}>
      <input
        type="checkbox"
        role="switch"
        className="switch"
        aria-label={words.label}
        checked={on}
        onChange={(event) => change(event.target.checked)}
      />
    </Setting>
  );
}
