"""From a recording, whatever it is called, to the samples that Whisper takes."""

import re
from collections.abc import Generator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import numpy as np
from numpy.typing import NDArray

from multimodal.speech.errors import AudioError, AudioTooLongError
from multimodal.speech.mixing import Mixer

if TYPE_CHECKING:
    from av import AudioFrame
    from av.container import InputContainer

RATE = 16_000

Samples = NDArray[np.float32]
"""Mono, from -1 to 1."""

# FFmpeg also knows playlists, which would have it open other files and addresses.
_ONLY_RECORDINGS = {
    "format_whitelist": "aac,aiff,amr,caf,flac,matroska,mov,mp3,ogg,wav",
    "protocol_whitelist": "none",
}
_BEGINNINGS = {
    "audio/webm": rb"\x1a\x45\xdf\xa3",
    "audio/mp4": rb"\0...ftyp(?!he[iv]|avi[fs]|m[is]f1|crx)",  # those are photographs
    "audio/ogg": rb"OggS\0",
    "audio/wav": rb"R(IFF|F64)....WAVE",
    "audio/mpeg": rb"ID3[\x02-\x04]|\xff[\xe2\xe3\xf2\xf3\xfa\xfb]",
    "audio/flac": rb"fLaC[\0\x80]",
    "audio/aac": rb"\xff[\xf0\xf1\xf8\xf9]",
    "audio/aiff": rb"FORM....AIF[FC]",
    "audio/amr": rb"#!AMR(-WB)?\n",
    "audio/x-caf": rb"caff\0",
}
_RATES = range(4000, 768_001)  # At a header's "1 Hz", one packet would become gigabytes.
_DAMAGED = "This recording is damaged: its sound cannot be decoded."


def recording_type(path: Path) -> str | None:
    """Its media type, if its first bytes are those of a recording."""
    with path.open("rb") as file:
        head = file.read(16)
    return next((kind for kind, how in _BEGINNINGS.items() if re.match(how, head, re.DOTALL)), None)


class Recording:
    """Decodes as it is read, so that hours of sound need no more memory than seconds."""

    def __init__(self, file: BinaryIO, longest: float) -> None:
        self._container = _open(file)
        self._longest = longest
        self.seconds = 0.0
        """How much has been decoded."""
        self.tracks = len(self._container.streams.audio)
        self.is_damaged = False
        """Whether some of the sound has had to be passed over."""

    def samples(self) -> Generator[Samples]:
        with self._container:
            self._check((self._container.duration or 0) / 1e6)  # Browsers leave it out.
            for samples in self._decode():
                self.seconds += len(samples) / RATE
                self._check(self.seconds)
                yield samples
            self.is_damaged |= self.seconds < self._stated_seconds() - 1

    def _stated_seconds(self) -> float:
        """0 where the length is a guess from the bit rate, or may be that of a picture."""
        container, track = self._container, self._container.streams.audio[0]
        if container.format.name in ("mp3", "aac", "amr"):
            return 0
        if track.duration and track.time_base:
            return float(track.duration * track.time_base)
        return (container.duration or 0) / 1e6 if len(container.streams) == 1 else 0

    def _decode(self) -> Generator[Samples]:
        """Like a player, it passes over a bad packet, and keeps what precedes a torn end."""
        import av

        resampler, layout, has_sound = av.AudioResampler(), None, False
        mixer = Mixer(1)
        try:
            for packet in self._container.demux(audio=0):
                try:
                    frames = packet.decode()
                except av.InvalidDataError:
                    frames, self.is_damaged = [], True
                for frame in frames:
                    assert isinstance(frame, av.AudioFrame)
                    if frame.rate not in _RATES:
                        raise AudioError(_DAMAGED)
                    if layout != (layout := (frame.format.name, frame.layout.name, frame.rate)):
                        resampler = av.AudioResampler("flt", rate=RATE, frame_size=RATE // 4)
                        mixer = Mixer(frame.layout.nb_channels)
                    frame.pts = None
                    yield from (mixer.mix(_block(part)) for part in resampler.resample(frame))
                    has_sound = True
        except (av.FFmpegError, ValueError):
            self.is_damaged = True
        if self.is_damaged and not has_sound:
            raise AudioError(_DAMAGED)
        with suppress(av.FFmpegError):  # from a resampler that could not be set up
            yield from (mixer.mix(_block(part)) for part in resampler.resample(None))

    def _check(self, seconds: float) -> None:
        if seconds > self._longest:
            raise AudioTooLongError(
                f"A recording can be at most {self._longest / 60:g} minutes long."
            )


def _block(frame: "AudioFrame") -> NDArray[np.float32]:
    interleaved = np.nan_to_num(frame.to_ndarray()).clip(-1, 1)
    return np.asarray(interleaved, np.float32).reshape(-1, frame.layout.nb_channels)


def _open(file: BinaryIO) -> "InputContainer":
    import av

    if not file.read(1):
        raise AudioError("This recording is empty.")
    file.seek(0)
    try:
        container = av.open(
            _Nameless(file), "r", container_options=_ONLY_RECORDINGS, metadata_errors="replace"
        )
    except (av.FFmpegError, OSError, ValueError) as error:
        raise AudioError(
            "This file is damaged, or is not a recording in WebM, MP4, Ogg, WAV, MP3 or FLAC."
        ) from error
    if not container.streams.audio:
        container.close()
        raise AudioError("This file has no sound track.")
    return container


class _Nameless:
    """FFmpeg would let a name's ending sway its guess at the format."""

    def __init__(self, file: BinaryIO) -> None:
        self.read, self.seek, self.tell = file.read, file.seek, file.tell
