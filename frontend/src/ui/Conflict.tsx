import { useContext } from "react";
import { edit, FormName, useEdits, type Scalar } from "./edits";

/** Shows what a field has become elsewhere since the person began to change it, and asks. */
export function Conflict({ field, saved }: { field: string; saved: Scalar }) {
  const form = useContext(FormName);
  const own = useEdits(form)[field];
  if (!own || own.base === saved || own.value === saved) return null;
  const takeTheirs = () => edit(form, field, saved, saved);
  return (
    <div className="notice conflict" role="status">
      <strong>
        {saved === "" || saved === null
          ? "This was cleared elsewhere while you were editing."
          : "This was changed elsewhere while you were editing, to:"}
      </strong>
      {saved !== "" && saved !== null && (
        <blockquote dir="auto" tabIndex={0}>
          {typeof saved === "boolean" ? (saved ? "On" : "Off") : saved}
        </blockquote>
      )}
      <div className="buttons">
        <button type="button" className="button" onClick={takeTheirs}>
          Discard mine
        </button>
        <button
          type="button"
          className="button"
          onClick={({ currentTarget }) => {
            takeTheirs();
            edit(form, field, own.value, saved);
            currentTarget.form?.requestSubmit();
          }}
        >
          Replace it with mine
        </button>
      </div>
    </div>
  );
}
