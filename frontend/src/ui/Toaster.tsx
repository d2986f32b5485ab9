import { useEffect, useRef } from "react";
import "./overlays.css";
import { useToasts } from "./toasts";

export function Toaster() {
  const { toast, announcement } = useToasts();
  const bubble = useRef<HTMLDivElement>(null);
  // A popover, so that it shows above an open dialog.
  useEffect(() => void bubble.current?.showPopover(), [toast]);
  return (
    <>
      <div role="status">
        {toast && (
          <div key={toast} ref={bubble} popover="manual" className="toast">
            {toast}
          </div>
        )}
      </div>
      <div className="offscreen" aria-live="polite">
        {announcement}
      </div>
    </>
  );
}
