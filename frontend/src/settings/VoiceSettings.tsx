import { useState } from "react";
import { api, data, useSession } from "../api/client";
import { Setting, Switch } from "../ui/Setting";
import { useLoaded } from "../ui/useLoaded";
import { choose, chosen } from "../voice/state";

const loadVoices = () => data(api.GET("/api/voices"));

export function VoiceSettings() {
  const allowed = useSession(({ features }) => features.voice);
  const voices = useLoaded(loadVoices).data?.items ?? [];
  const [reads, setReads] = useState(chosen("read-replies") !== "");
  function changeReads(on: boolean) {
    choose("read-replies", on ? "on" : "");
    setReads(on);
  }
  if (!allowed) return null;
  return (
    <>
      <Setting label="Read replies aloud" hint="As they are written, in this browser.">
        <Switch label="Read replies aloud" on={reads} change={changeReads} />
      </Setting>
      {voices.length > 1 && (
        <Setting label="Voice">
          <select
            className="input"
            aria-label="Voice"
            defaultValue={chosen("speaker")}
            onChange={(event) => choose("speaker", event.target.value)}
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
