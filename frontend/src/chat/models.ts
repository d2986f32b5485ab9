/** The models on offer, and the person's defaults for talking to them. */
import { create } from "zustand";
import { api, data, hasCode } from "../api/client";
import { latestOnly } from "../api/revalidation";
import type { Model, Preferences } from "../api/types";
import { patchOf, type Edits } from "../ui/edits";
import { changeThread, openThread, type Thread } from "./threads";

const RETRY_MS = 2000;

interface Models {
  models: Model[];
  /** Why there are none yet. */
  unavailable?: string;
  preferences?: Preferences;
}

export const useModels = create<Models>(() => ({ models: [] }));

/** Keeps asking while the engine starts. */
export async function loadModels(signal: AbortSignal): Promise<void> {
  while (!signal.aborted) {
    try {
      const { items } = await data(api.GET("/api/models"));
      return useModels.setState({ models: items, unavailable: undefined });
    } catch (error) {
      if (!hasCode(error, "unavailable", "unreachable")) throw error;
      if (error.code === "unavailable") useModels.setState({ unavailable: error.message });
      await new Promise((retry) => setTimeout(retry, RETRY_MS));
    }
  }
}

/** Admins add, hide and remove models while the page is open. */
export function refreshModels(): void {
  data(api.GET("/api/models")).then(
    ({ items }) => setModels(items),
    (error: unknown) =>
      hasCode(error, "forbidden")
        ? setModels([])
        : console.debug("The list of models may be stale.", error),
  );
}

function setModels(models: Model[]): void {
  useModels.setState({ models });
  // A temporary chat names its model with each message, and one that has gone would be refused.
  const thread = openThread();
  if (thread?.kind === "temporary" && !models.some(({ id }) => id === thread.settings.model)) {
    changeThread(thread.id, ({ settings }) => ({ settings: { ...settings, model: null } }));
  }
}

const showPreferences = latestOnly((preferences: Preferences) =>
  useModels.setState({ preferences }),
);

export function loadPreferences(): Promise<void> {
  return showPreferences(data(api.GET("/api/preferences")));
}

export function savePreferences(edits: Edits): Promise<void> {
  return showPreferences(data(api.PATCH("/api/preferences", { body: patchOf(edits) })));
}

/** A model's name without its publisher or folder. */
export function shortName(model: string): string {
  return model.split("/").findLast(Boolean) ?? model;
}

/** The name of a former default means the model that replaced it. */
export function modelNamed(name: string | null | undefined, models: Model[]): Model | undefined {
  const successor = models.find(({ replaces }) => name && replaces.includes(name));
  return models.find(({ id }) => id === name) ?? successor;
}

/** A choice that has since been removed, or forbidden, gets the default. */
export function modelOf({ settings }: Thread, { models, preferences }: Models): Model | undefined {
  return modelNamed(settings.model ?? preferences?.model, models) ?? models[0];
}
