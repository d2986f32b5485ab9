/** What voice is doing in this tab. */
import { create } from "zustand";
import { store, stored, userKey } from "../storage/local";

interface Voice {
  listening: "dictate" | "converse" | null;
  /** "opening" waits for the microphone, and "transcribing" for the words. */
  stage: "opening" | "waiting" | "hearing" | "transcribing";
  muted: boolean;
  /** The reply that is being read aloud, and whether it has begun to sound. */
  readingId: string | null;
  playing: boolean;
  /** While a model loads: the share that is downloaded, if it has to be. */
  loading: { downloaded: number | null } | null;
  error: string;
}

export const useVoice = create<Voice>(() => ({
  listening: null,
  stage: "opening",
  muted: false,
  readingId: null,
  playing: false,
  loading: null,
  error: "",
}));

/** From 0 to 1. It has a store of its own, since it changes many times a second. */
export const useLoudness = create(() => 0);

/** Kept by the browser: what suits a phone in a car may not suit a desk in an office. */
type VoicePreference = "speaker" | "read-replies";

export function voicePreference(name: VoicePreference): string {
  return stored(userKey(name)) ?? "";
}

export function setVoicePreference(name: VoicePreference, value: string): void {
  store(userKey(name), value);
}
