"""Reads a file in a child process, so that no file can stall or crash the one that asked."""

import json
import logging
import os
import pickle
import selectors
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from filelock import FileLock

from retrieval.reading.blocks import Block, Kind
from retrieval.reading.limits import LIMITS, Limits, UnreadableError, megabytes
from retrieval.reading.omissions import Omitted
from retrieval.reading.parts import Ocr

# The child's own limits count the processor's time. This one catches a child that uses none.
_SILENT_SECONDS = 900
_INHERITED = ("PATH", "HOME", "LANG", "LC_ALL", "LD_LIBRARY_PATH")

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ReadRequest:
    path: Path
    name: str
    limits: Limits
    ocr: Ocr | None
    tables: Path | None


def read(
    path: Path,
    *,
    name: str = "",
    ocr: Ocr | None = None,
    progress: Callable[[float], None] | None = None,
    limits: Limits = LIMITS,
    omissions: Counter[Omitted] | None = None,
    tables: Path | None = None,
) -> Generator[Block, None, None]:
    """The child reads only as fast as blocks are taken, and ends when the generator is closed.

    `ocr` must be a function that the child can import. `progress` is given the share that has been
    read, at least once a second while the caller waits. `UnreadableError` may come at any point.
    By the end, `omissions` has counted what was left out, and the file's tables, if it has any, are
    stored at `tables`.
    """
    limits.check_size(path.stat().st_size)
    request = ReadRequest(
        path.absolute(), name or path.name, limits, ocr, tables and tables.absolute()
    )
    omissions = Counter() if omissions is None else omissions
    with (
        tempfile.TemporaryDirectory(prefix="hearth-reading-") as scratch,
        # By this the app tells the folder from one that a killed process left.
        FileLock(Path(scratch, ".hearth.lock"), thread_local=False),
        tempfile.TemporaryFile() as complaints,
        _start(scratch, complaints) as child,
    ):
        assert child.stdin
        assert child.stdout
        try:
            child.stdin.write(pickle.dumps(request))
            child.stdin.close()
            finished = yield from _receive(child.stdout, progress or (lambda _: None), omissions)
            if not finished:
                raise _cause_of_death(child.wait(), complaints, limits)
        finally:
            child.kill()


def _start(scratch: str, complaints: IO[bytes]) -> subprocess.Popen[bytes]:
    environment = {name: os.environ[name] for name in _INHERITED if name in os.environ} | {
        "PYTHONPATH": os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path),
        "TMPDIR": scratch,
        "OMP_NUM_THREADS": "1",
        "OPENBLAS_NUM_THREADS": "1",
    }
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "retrieval.reading.child"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=complaints,
        env=environment,
        # Or Ctrl-C would reach it first, and its death would be blamed on the file.
        start_new_session=True,
    )


def _receive(
    pipe: IO[bytes], progress: Callable[[float], None], omissions: Counter[Omitted]
) -> Generator[Block, None, bool]:
    """JSON, not pickle, since the child has handled a stranger's file."""
    share = 0.0
    for line in _lines(pipe):
        match json.loads(line or "null"):
            case {"share": share, "blocks": blocks}:
                for kind, *fields in blocks:
                    yield Block(Kind(kind), *fields)
            case {"code": code, "message": message}:
                raise UnreadableError(code, message)
            case {"omissions": counts}:
                omissions.update({Omitted(kind): count for kind, count in counts.items()})
                progress(1.0)
                return True
        progress(share)
    return False


def _lines(pipe: IO[bytes]) -> Iterator[bytes]:
    """Gives an empty line for each second of silence."""
    unfinished, silence = bytearray(), 0
    with selectors.DefaultSelector() as selector:
        selector.register(pipe, selectors.EVENT_READ)
        while silence < _SILENT_SECONDS:
            if not selector.select(1):
                silence += 1
                yield b""
                continue
            if not (data := os.read(pipe.fileno(), 1 << 16)):
                return
            silence = 0
            unfinished += data
            if b"\n" in data:
                *lines, unfinished = unfinished.split(b"\n")
                yield from map(bytes, lines)
    raise UnreadableError("too_slow", "Reading this file stalled, and was stopped.")


def _cause_of_death(status: int, complaints: IO[bytes], limits: Limits) -> Exception:
    complaints.seek(max(0, complaints.seek(0, os.SEEK_END) - 2000))
    last_words = complaints.read().decode(errors="replace")
    if status == -signal.SIGPROF:
        return UnreadableError(
            "too_slow",
            f"This file takes too long to read: the limits are {limits.step_seconds:g} seconds "
            f"for a page and {limits.seconds:g} in all. Split it up, or save it afresh.",
        )
    # A shutdown or a broken installation is no fault of the file's.
    if status in (-signal.SIGTERM, -signal.SIGINT):
        return InterruptedError("The reader was told to stop.")
    if status > 0:
        return ChildProcessError(f"The reader ended with status {status}. {last_words}")
    logger.warning("The reader ended with status %s. %s", status, last_words)
    return UnreadableError(
        "damaged",
        "This file crashed the reader: it is damaged, or needs more than the limit of "
        f"{megabytes(limits.memory_bytes)} of memory.",
    )
