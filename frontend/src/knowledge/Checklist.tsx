import "./knowledge.css";

interface Props<Id> {
  legend: string;
  options: { id: Id; name: string; hint?: string }[];
  chosen: Id[];
  change: (chosen: Id[]) => void;
  /** Stands under the options, or in their place. */
  note?: string;
}

export function Checklist<Id extends string | number>(props: Props<Id>) {
  const { legend, options, chosen, change, note } = props;
  return (
    <fieldset className="checklist">
      <legend>{legend}</legend>
      {options.map(({ id, name, hint }) => (
        <label key={id}>
          <input
            type="checkbox"
            checked={chosen.includes(id)}
            onChange={({ target }) =>
              change(target.checked ? [...chosen, id] : chosen.filter((other) => other !== id))
            }
          />
          <span className="clipped">{name}</span>
          {hint && <span className="hint">{hint}</span>}
        </label>
      ))}
      {note && <p className="hint">{note}</p>}
    </fieldset>
  );
}
