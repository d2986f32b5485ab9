import { useEffect, useState } from "react";
import { errorMessage } from "./toasts";

interface Loaded<T> {
  data?: T;
  error?: string;
  reload: () => void;
}

/**
 * Runs `load`, which must keep its identity between renders, and ignores overtaken answers.
 * It runs again whenever `revision` changes.
 */
export function useLoaded<T>(load: () => Promise<T>, revision = 0): Loaded<T> {
  const [result, setResult] = useState<{ data?: T; error?: string }>({});
  const [round, setRound] = useState(0);
  useEffect(() => {
    let current = true;
    load().then(
      (data) => current && setResult({ data }),
      (error: unknown) => current && setResult({ error: errorMessage(error) }),
    );
    return () => {
      current = false;
    };
  }, [load, round, revision]);
  return { ...result, reload: () => setRound((previous) => previous + 1) };
}
