import { useEffect, useRef } from "react";
import { toastOnError } from "./toasts";

/** A button that presses itself on coming near the view. Give it a new `key` for each page. */
export function LoadMore({ label, load }: { label: string; load: () => Promise<void> }) {
  const button = useRef<HTMLButtonElement>(null);
  useEffect(() => {
    const target = button.current;
    if (!target) return;
    const observer = new IntersectionObserver(
      (entries) => entries.some((entry) => entry.isIntersecting) && target.click(),
      { root: target.closest("[data-scroller]"), rootMargin: "600px" },
    );
    observer.observe(target);
    return () => observer.disconnect();
  }, []);
  return (
    <button ref={button} className="button quiet load-more" onClick={() => toastOnError(load())}>
      {label}
    </button>
  );
}
