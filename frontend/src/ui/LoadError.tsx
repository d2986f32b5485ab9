import { ErrorNotice } from "./ErrorNotice";

export function LoadError({ error, reload }: { error?: string; reload: () => void }) {
  const retry = (
    <button className="button" onClick={reload}>
      Try again
    </button>
  );
  return error && <ErrorNotice action={retry}>{error}</ErrorNotice>;
}
