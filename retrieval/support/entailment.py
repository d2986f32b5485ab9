"""A small model that says whether one text follows from another, in any of many languages.

It runs in a process of its own, which ends when idle and so gives all its memory back.
"""

import json
import logging
import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

DEFAULT_MODEL = "MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7"

_ROOT = Path(__file__).resolve().parents[2]
_FILES = ("config.json", "tokenizer.json", "model.safetensors")
_IDLE_SECONDS = 60
_RETRY_SECONDS = 300

logger = logging.getLogger(__name__)


class EntailmentUnavailableError(Exception):
    """The model could not be downloaded or run."""


class Reading(NamedTuple):
    """Both are log-odds."""

    follows: float
    contradicts: float


class Entailment:
    """Making one costs nothing. `model` is a name on the hub, or a folder."""

    def __init__(self, model: str = DEFAULT_MODEL, idle_seconds: float = _IDLE_SECONDS) -> None:
        self.model_name = model
        self._idle_seconds = idle_seconds
        self._fetching = threading.Lock()
        self._download: threading.Thread | None = None
        self._retry_at = 0.0
        self._working = threading.Lock()
        self._process: subprocess.Popen[str] | None = None
        self._idle: threading.Timer | None = None

    @property
    def is_running(self) -> bool:
        return self._process is not None

    def folder(self) -> Path | None:
        """None until all of it is on this machine."""
        from huggingface_hub import try_to_load_from_cache

        if (given := Path(self.model_name).expanduser()).is_dir():
            return given
        with suppress(ValueError):  # It is no name, which the download will report.
            paths = [try_to_load_from_cache(self.model_name, file) for file in _FILES]
            if all(isinstance(path, str) for path in paths):
                return Path(str(paths[0])).parent
        return None

    def fetch(self, seconds: float | None = 0) -> bool:
        """Download it if need be, waiting at most so long. True if that is still under way."""
        with self._fetching:
            is_under_way = self._download and self._download.is_alive()
            if not (is_under_way or self.folder()) and time.monotonic() >= self._retry_at:
                self._download = threading.Thread(target=self._fetch, daemon=True)
                self._download.start()
        if self._download:
            self._download.join(seconds)
        return bool(self._download and self._download.is_alive())

    def read(self, premise: str, claim: str) -> Reading:
        with self._working:
            if self._idle:
                self._idle.cancel()
            answer = self._ask(json.dumps([premise, claim]))
            if isinstance(answer, str):
                self._end()
                raise EntailmentUnavailableError(f"{self.model_name} cannot be run: {answer}")
            self._idle = threading.Timer(self._idle_seconds, self.close)
            self._idle.daemon = True
            self._idle.start()
        return Reading(*answer)

    def close(self) -> None:
        with self._working:
            self._end()

    def _ask(self, line: str) -> list[float] | str:
        """The answer, or why there is none."""
        if self._process and self._process.poll() is not None:
            self._end()
        if self._process is None:
            if (folder := self.folder()) is None:
                return "It has not been downloaded."
            self._process = _launch(folder)
        assert self._process.stdin is not None
        assert self._process.stdout is not None
        with suppress(BrokenPipeError):  # It has said why.
            self._process.stdin.write(f"{line}\n")
            self._process.stdin.flush()
        answer: list[float] | str = json.loads(self._process.stdout.readline() or '"It ended."')
        return answer

    def _end(self) -> None:
        if process := self._process:
            self._process = None
            process.kill()
            with suppress(BrokenPipeError), process:
                pass

    def _fetch(self) -> None:
        from huggingface_hub import hf_hub_download

        try:
            for file in _FILES:
                hf_hub_download(self.model_name, file)
        except Exception as error:  # noqa: BLE001 (the library raises all kinds)
            logger.warning("The citation model %s cannot be fetched: %s", self.model_name, error)
        self._retry_at = time.monotonic() + _RETRY_SECONDS


def _launch(folder: Path) -> subprocess.Popen[str]:
    search = os.pathsep.join(filter(None, [str(_ROOT), os.environ.get("PYTHONPATH")]))
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "retrieval.support.child", folder],
        env=os.environ | {"PYTHONPATH": search, "OMP_NUM_THREADS": "1"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )
