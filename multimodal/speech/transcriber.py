"""Speech to text."""

import os
import pickle
import subprocess
import sys
from collections.abc import Generator
from concurrent.futures import Future
from contextlib import closing
from pathlib import Path
from typing import Any

from multimodal.speech.decoding import Recording
from multimodal.speech.errors import SpeechModelError
from multimodal.speech.model_process import ModelProcess, Priority, Process
from multimodal.speech.phrases import Phrase, PhraseDetector
from multimodal.speech.transcripts import Transcript, TranscriptionOptions

_ROOT = Path(__file__).resolve().parents[2]
_DETECTING = TranscriptionOptions()


class Transcriber(ModelProcess):
    """`model` is a name on the hub, a folder in the hub's layout, or one of OpenAI's .pt files."""

    def __init__(self, model: str, threads: int) -> None:
        super().__init__(model)
        self._threads = threads

    def transcribe(
        self, phrase: Phrase, priority: Priority, options: TranscriptionOptions = _DETECTING
    ) -> Future[Transcript]:
        def ask(process: Process) -> Transcript:
            assert process.stdin is not None
            pickle.dump((phrase, options), process.stdin)
            process.stdin.flush()
            transcript: Transcript = _answer(process)
            return transcript

        return self._submit(ask, priority)

    def _launch(self) -> Process:
        path = Path(self.name).expanduser()
        if not path.exists():
            self._fetch(self.name, "config.json")
            path = self._fetch(self.name, "model.safetensors").parent
        search = os.pathsep.join(filter(None, [str(_ROOT), os.environ.get("PYTHONPATH")]))
        threads = str(self._threads)
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "multimodal.speech.whisper_process", path],
            env=os.environ
            | {"PYTHONPATH": search, "OMP_NUM_THREADS": threads, "MKL_NUM_THREADS": threads}
            # A thread that waits for the others soon sleeps, and leaves its core to the engine.
            | {"GOMP_SPINCOUNT": "20000"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )

    def _greet(self, process: Process) -> None:
        _answer(process)


def phrases_of(recording: Recording) -> Generator[Phrase]:
    """Long ones, since Whisper takes as long to hear 3 seconds as 30, and does better with more."""
    phrases = PhraseDetector(pause=0.4, shortest=20)
    with closing(recording.samples()) as sound:
        for samples in sound:
            yield from phrases.feed(samples)
    yield from phrases.finish()


def _answer(process: Process) -> Any:
    assert process.stdout is not None
    answer = pickle.load(process.stdout)  # noqa: S301 (from our own child)
    if isinstance(answer, SpeechModelError):
        raise answer
    return answer
