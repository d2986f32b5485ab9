import { useState } from "react";
import { closeDialog, Dialog } from "../ui/Dialog";
import { pluralize } from "../ui/format";

export type IfExists = "keep" | "replace" | "refuse";

interface NameConflict {
  name: string;
  decide: (choice: IfExists) => void;
}

/** Asks about each file in turn. One that is left undecided stays in the list, to be retried. */
export function NameTakenDialog({ conflicts }: { conflicts: NameConflict[] }) {
  const [left, setLeft] = useState(conflicts);
  const [forAll, setForAll] = useState(false);

  const answer = (choice: IfExists) => (event: { detail: number }) => {
    if (event.detail > 1) return; // A double click must not decide for the next file too.
    const count = forAll ? left.length : 1;
    for (const { decide } of left.slice(0, count)) decide(choice);
    if (count === left.length) closeDialog();
    else setLeft(left.slice(count));
  };

  return (
    <Dialog title="Replace it, or keep both?">
      <div className="form">
        <p>
          This knowledge base already has a different <strong>{left[0]?.name}</strong>. Replacing
          deletes that one and its citations, once the new one has been read.
        </p>
        {left.length > 1 && (
          <div className="checklist">
            <label>
              <input type="checkbox" checked={forAll} onChange={() => setForAll(!forAll)} />
              Do the same for {pluralize(left.length - 1, "other file")}
            </label>
          </div>
        )}
        <div className="buttons">
          <button className="button" onClick={closeDialog}>
            Cancel
          </button>
          <button className="button" onClick={answer("replace")}>
            Replace
          </button>
          <button className="button primary" data-autofocus onClick={answer("keep")}>
            Keep both
          </button>
        </div>
      </div>
    </Dialog>
  );
}
