"""Text to speech. Piper is GPL, so it is never imported: it runs as the program that it is."""

import os
import re
import secrets
import shutil
import subprocess
import sys
import tempfile
import wave
from concurrent.futures import Future
from pathlib import Path

import numpy as np

from multimodal.speech.encoding import Waveform
from multimodal.speech.errors import SpeechModelError
from multimodal.speech.model_process import IDLE_SECONDS, ModelProcess, Priority, Process

_REPOSITORY = "rhasspy/piper-voices"
_HUB_VOICE = re.compile(r"(([a-z]{2,3})_[A-Z]{2})-(\w+)-(x_low|low|medium|high)")
_WROTE = re.compile(rb"INFO:\S*:Wrote (.+\.wav)\s*")
_MEMORY = Path("/dev/shm")  # noqa: S108 (only as the parent of a private folder)
_SILENCE = Waveform(np.zeros(2205, np.int16), 22_050)


class Synthesizer(ModelProcess):
    """`voice` is one of Piper's names, such as en_US-ljspeech-medium, or an .onnx file."""

    def __init__(self, voice: str, idle_seconds: float = IDLE_SECONDS) -> None:
        super().__init__(Path(voice).name.removesuffix(".onnx"), idle_seconds)
        self._voice = voice
        # Only with a file for each line does Piper say where one sound ends. Their folder exists
        # only while a line is being said, and where the system allows, only in memory.
        parent = _MEMORY if os.access(_MEMORY, os.W_OK) else Path(tempfile.gettempdir())
        self._folder = parent / f"hearth-speech-{secrets.token_hex(8)}"

    def say(self, text: str, priority: Priority) -> Future[Waveform]:
        return self._submit(lambda process: self._say(process, text), priority)

    def _launch(self) -> Process:
        import onnxruntime

        model = self._model()
        gpu = ["--cuda"] * ("CUDAExecutionProvider" in onnxruntime.get_available_providers())
        piper = [sys.executable, "-P", "-X", "utf8", "-m", "piper"]
        return subprocess.Popen(
            [*piper, "--model", model, "--output-dir", self._folder, *gpu],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            start_new_session=True,  # It ends with this process, not with its terminal's Ctrl-C.
        )

    def _greet(self, process: Process) -> None:
        try:
            self._say(process, "1")
        except EOFError as error:
            raise SpeechModelError(f"The voice {self.name} cannot be loaded: {error}") from error

    def _model(self) -> Path:
        if (path := Path(self._voice).expanduser()).is_file():
            return path
        if not (parts := _HUB_VOICE.fullmatch(self._voice)):
            raise SpeechModelError(f"There is no file {self._voice}, and Piper has no such voice.")
        locale, language, person, quality = parts.groups()
        file = f"{language}/{locale}/{person}/{quality}/{self._voice}.onnx"
        self._fetch(_REPOSITORY, f"{file}.json")
        return self._fetch(_REPOSITORY, file)

    def _say(self, process: Process, text: str) -> Waveform:
        # One line, and without the double brackets in which Piper takes phonemes.
        line = "".join(c if c.isprintable() and c not in "[]" else " " for c in text)
        if not any(map(str.isalnum, line)):
            return _SILENCE
        self._folder.mkdir(0o700)
        try:
            with wave.open(_ask(process, line)) as file:
                samples = np.frombuffer(file.readframes(file.getnframes()), np.int16)
                return Waveform(samples, file.getframerate())
        finally:
            shutil.rmtree(self._folder)


def _ask(process: Process, line: str) -> str:
    """Returns the path of its sound."""
    assert process.stdin is not None
    assert process.stderr is not None
    process.stdin.write(f"{line}\n".encode())
    process.stdin.flush()
    last = b""
    for last in process.stderr:
        if wrote := _WROTE.fullmatch(last):
            return wrote[1].decode()
    raise EOFError(last.decode(errors="replace").strip())
