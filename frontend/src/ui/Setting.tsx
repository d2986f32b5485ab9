import type { ReactNode } from "react";
import "./setting.css";

/** A row with words on the left and a control on the right. */
export function Setting({
  label,
  hint,
  children,
}: {
  label: string;
  hint?: string;
  children: ReactNode;
}) {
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

export function Switch({
  label,
  on,
  change,
}: {
  label: string;
  on: boolean;
  change: (on: boolean) => void;
}) {
  return (
    <input
      type="checkbox"
      role="switch"
      className="switch"
      aria-label={label}
      checked={on}
      onChange={(event) => change(event.target.checked)}
    />
  );
}
