"""From speech, piece by piece, to a sound file."""

import io
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

RATE = 24_000  # OpenAI's, which clients assume of raw samples

FormatName = Literal["mp3", "opus", "aac", "flac", "wav", "pcm"]


@dataclass(frozen=True)
class Waveform:
    samples: NDArray[np.int16]  # mono
    rate: int

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.rate


@dataclass(frozen=True)
class AudioFormat:
    container: str
    codec: str
    media_type: str
    streams: bool = True  # otherwise its header holds its length, and is written last


FORMATS: dict[FormatName, AudioFormat] = {
    "mp3": AudioFormat("mp3", "libmp3lame", "audio/mpeg"),
    "opus": AudioFormat("ogg", "libopus", "audio/ogg"),
    "aac": AudioFormat("adts", "aac", "audio/aac"),
    "flac": AudioFormat("flac", "flac", "audio/flac", streams=False),
    "wav": AudioFormat("wav", "pcm_s16le", "audio/wav", streams=False),
    "pcm": AudioFormat("s16le", "pcm_s16le", "audio/pcm"),
}


class AudioEncoder:
    """What `add` and `finish` return joins into one file. `speed` leaves the pitch alone."""

    def __init__(self, name: FormatName, speed: float = 1) -> None:
        import av

        self._format, self._speed = FORMATS[name], speed
        self._file = io.BytesIO() if not self._format.streams else _Unseekable()
        options = {"flush_packets": "1", "fflags": "+bitexact"}
        self._container = av.open(self._file, "w", self._format.container, options)
        stream = self._container.add_stream(self._format.codec, RATE, layout="mono")
        assert isinstance(stream, av.AudioStream)
        self._stream = stream
        self._stream.bit_rate = 64_000
        self._container.start_encoding()
        self._written = 0

    def add(self, sound: Waveform) -> bytes:
        import av

        if not len(samples := self._paced(sound)):  # too short for the tempo filter
            return b""
        frame = av.AudioFrame.from_ndarray(samples[None], "s16", "mono")
        frame.rate, frame.pts = RATE, self._written
        self._written += frame.samples
        self._container.mux(self._stream.encode(frame))
        return self._take() if self._format.streams else b""

    def finish(self) -> bytes:
        self._container.mux(self._stream.encode(None))
        self._container.close()
        return self._take()

    def _paced(self, sound: Waveform) -> NDArray[np.int16]:
        import av

        graph = av.filter.Graph()
        # The filter slows to a half at most, so there are two, each with half of the change.
        tempo = [graph.add("atempo", str(self._speed**0.5)) for _ in range(2 * (self._speed != 1))]
        graph.link_nodes(
            graph.add_abuffer(sample_rate=sound.rate, format="s16", layout="mono"),
            *tempo,
            graph.add("aformat", f"sample_fmts=s16:sample_rates={RATE}"),
            graph.add("abuffersink"),
        ).configure()
        frame = av.AudioFrame.from_ndarray(sound.samples[None], "s16", "mono")
        frame.rate = sound.rate
        graph.push(frame)
        graph.push(None)
        parts = [sound.samples[:0]]
        while True:
            try:
                parts.append(graph.pull().to_ndarray()[0])
            except av.EOFError:
                return np.concatenate(parts, dtype=np.int16)

    def _take(self) -> bytes:
        data = self._file.getvalue()
        self._file.seek(0)
        self._file.truncate()
        return data


class _Unseekable(io.BytesIO):
    def seekable(self) -> bool:
        return False
