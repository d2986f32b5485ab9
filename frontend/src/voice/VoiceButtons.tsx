import { AudioLines, CircleStop, Mic, Volume2 } from "lucide-react";
import { useSession } from "../api/client";
import { IconButton } from "../ui/IconButton";
import { converse, dictate } from "./listening";
import { readAloud, stopReading } from "./readAloud";
import { useVoice } from "./state";

/** For the composer. On a plain-HTTP page they stay, dimmed, and say why when pressed. */
export function ListenButtons({ blank }: { blank: boolean }) {
  const allowed = useSession(({ features }) => features.voice);
  const listening = useVoice((voice) => voice.listening);
  if (!allowed || listening) return null;
  const className = isSecureContext ? "" : "voice-off";
  return (
    <>
      <IconButton icon={Mic} label="Dictate" className={className} onClick={dictate} />
      {blank && (
        <IconButton
          icon={AudioLines}
          label="Talk hands-free"
          className={className}
          onClick={converse}
        />
      )}
    </>
  );
}

export function ReadAloudButton({ id }: { id: string }) {
  const allowed = useSession(({ features }) => features.voice);
  const reading = useVoice(({ readingId }) => readingId === id);
  if (!allowed) return null;
  return reading ? (
    <IconButton icon={CircleStop} label="Stop reading" onClick={stopReading} />
  ) : (
    <IconButton icon={Volume2} label="Read aloud" onClick={() => readAloud(id)} />
  );
}
