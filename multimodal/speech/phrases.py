"""Finds the speech in sound, with Silero's detector, and cuts it into phrases at its pauses.

Whisper reads 30 seconds at a time and invents words for silence, so phrases are all that it gets.
"""

from dataclasses import dataclass
from functools import cache
from importlib.metadata import distribution
from typing import Any

import numpy as np

from multimodal.speech.decoding import RATE, Samples

_FRAME = 512  # samples; the lengths below are in frames, of 32 ms
_LEAD = 12  # kept before the speech,
_TRAIL = 7  # and after it
_FEWEST_VOICED = 5  # fewer are a click or a breath
_LONGEST = 29 * RATE // _FRAME
_BEGINS_AT, _LASTS_TO = 0.5, 0.35  # the detector's probability of speech
_CONTEXT = 64  # samples of the frame before, which the detector sees with each


@dataclass(frozen=True)
class Phrase:
    start: float  # seconds
    samples: Samples

    @property
    def end(self) -> float:
        return self.start + len(self.samples) / RATE


class PhraseDetector:
    """A phrase ends at a `pause` of so many seconds, once it is `shortest` seconds long.

    Speech that never pauses is cut at its quietest moment.
    """

    def __init__(self, pause: float, shortest: float = 0) -> None:
        self._pause, self._shortest = (round(s * RATE / _FRAME) for s in (pause, shortest))
        self._detector = _Detector()
        self._unframed: Samples = np.empty(0, np.float32)
        self._frames: list[Samples] = []
        self._chances: list[float] = []
        self._first = 0  # the number of `_frames[0]` in the whole sound
        self._voiced = 0
        self._quiet = 0  # frames since the last voiced one

    @property
    def current(self) -> Phrase | None:
        """The phrase under way. While `is_paused`, it is just what it will be if it ends here."""
        if self._voiced < _FEWEST_VOICED:
            return None
        return self._phrase(len(self._frames) - max(self._quiet - _TRAIL, 0))

    @property
    def is_paused(self) -> bool:
        return self._quiet >= _TRAIL

    def feed(self, samples: Samples) -> list[Phrase]:
        """Returns the phrases that have ended."""
        samples = np.concatenate([self._unframed, samples])
        whole = len(samples) - len(samples) % _FRAME
        frames, self._unframed = samples[:whole].reshape(-1, _FRAME), samples[whole:]
        pairs = zip(frames, self._detector.chances(frames), strict=True)
        return [phrase for frame, chance in pairs if (phrase := self._add(frame, chance))]

    def finish(self) -> list[Phrase]:
        last = self.current
        self._drop(len(self._frames))
        return [last] if last else []

    def _add(self, frame: Samples, chance: float) -> Phrase | None:
        self._frames.append(frame)
        self._chances.append(chance)
        if chance >= (_LASTS_TO if self._voiced and not self._quiet else _BEGINS_AT):
            self._voiced, self._quiet = self._voiced + 1, 0
        else:
            self._quiet += 1

        length, ended = len(self._frames), None
        may_end = length >= self._shortest or self._voiced < _FEWEST_VOICED
        if not self._voiced or (self._quiet >= self._pause and may_end):
            ended = self.current
            self._drop(max(length - min(_LEAD, self._quiet), 0))
        elif length >= _LONGEST:
            loudness = np.square(self._frames).mean(axis=1) * np.add(self._chances, 0.01)
            smoothed = np.convolve(loudness, np.ones(5), "same")
            cut = length // 2 + int(smoothed[length // 2 : -_LEAD].argmin())
            ended = self._phrase(cut)
            self._drop(cut)
            self._voiced = sum(chance >= _LASTS_TO for chance in self._chances)
        return ended

    def _phrase(self, length: int) -> Phrase:
        return Phrase(self._first * _FRAME / RATE, np.concatenate(self._frames[:length]))

    def _drop(self, count: int) -> None:
        del self._frames[:count], self._chances[:count]
        self._first, self._voiced = self._first + count, 0


class _Detector:
    def __init__(self) -> None:
        self._state = {name: np.zeros((1, 1, 128), np.float32) for name in ("h", "c")}
        self._context = np.zeros((1, _CONTEXT), np.float32)

    def chances(self, frames: Samples) -> list[float]:
        if not len(frames):
            return []
        contexts = np.concatenate([self._context, frames[:, -_CONTEXT:]])
        self._context = contexts[-1:]
        inputs = {"input": np.hstack([contexts[:-1], frames]), **self._state}
        chances, self._state["h"], self._state["c"] = _model().run(
            ["speech_probs", "hn", "cn"], inputs
        )
        return list(chances.ravel().tolist())


@cache
def _model() -> Any:
    import onnxruntime

    # Only the package's file is used, since importing it would bring PyTorch into this process.
    path = distribution("silero-vad").locate_file("silero_vad/data/silero_vad_16k_sequence.onnx")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    return onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
