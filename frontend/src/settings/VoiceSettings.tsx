import { useState } from "react";
import { api, data, useSession } from "../api/client";
import { Setting, Switch } from "../ui/Setting";
import { useLoaded } from "../ui/useLoaded";
import { setVoicePreference, voicePreference } from "../voice/state";

const loadVoices = () => data(api.GET("/api/voices"));

export function VoiceSettings() {
  const allowed = useSession(({ features }) => features.voice);
  const voices = useLoaded(loadVoices).data?.items ?? [];
  const [reads, setReads] = useState(voicePreference("read-replies") !== "");
  function changeReads(on: boolean) {
    setVoicePreference("read-replies", on ? "on" : "");
    setReads(on);
  }
  if (!allowed) return null;
  return (
    <>
      <Switch
        label="Read replies aloud"
        hint="As they are written, in this browser."
        on={reads}
        change={changeReads}
      />
      {voices.length > 1 && (
        <Setting label="Voice">
          <select
            className="input"
            aria-label="Voice"
            defaultValue={voicePreference("speaker")}
            onChange={(event) => setVoicePreference("speaker", event.target.value)}
          >
            {voices.map((name) => (
              <option key={name}>{name}</option>
            ))}
          </select>
        </Setting>
      )}
    </>
  );
}
