"""Runs the steps whose inputs have changed since they last finished."""

import fcntl
import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bootstrap import SetupError
from bootstrap.terminal import say

Prerequisite = Callable[[], str | None]
"""Describes what is missing from the machine, if anything."""


@dataclass(frozen=True)
class Step:
    name: str
    message: str
    action: Callable[[], None]
    inputs: Sequence[Path | str]  # files and folders count by their content
    made: Callable[[], bool]  # whether its result is still there
    needs: Sequence[Prerequisite] = ()

    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for source in self.inputs:
            if isinstance(source, str):
                digest.update(f"{source}\0".encode())
                continue
            for file in files_under(source):
                digest.update(os.fsencode(file) + b"\0" + file.read_bytes())
        return digest.hexdigest()

    def is_stale(self, stamps: Path) -> bool:
        stamp = stamps / self.name
        return not (stamp.exists() and self.made() and stamp.read_text() == self.fingerprint())

    def run(self, stamps: Path) -> None:
        """There is no stamp while the action runs, so an interrupted step is run again."""
        say(self.message)
        fingerprint = self.fingerprint()
        (stamps / self.name).unlink(missing_ok=True)
        self.action()
        stamps.mkdir(parents=True, exist_ok=True)
        (stamps / self.name).write_text(fingerprint)


def bring_up_to_date(steps: Sequence[Step], stamps: Path, lock: Path) -> None:
    if not any(step.is_stale(stamps) for step in steps):
        return
    with exclusively(lock):
        needs = dict.fromkeys(
            need for step in steps if step.is_stale(stamps) for need in step.needs
        )
        if missing := [f"  - {fault}" for need in needs if (fault := need())]:
            raise SetupError("\n".join(["Hearth cannot be set up without:", *missing]))
        for step in steps:
            if step.is_stale(stamps):
                step.run(stamps)


@contextmanager
def exclusively(lock: Path) -> Iterator[None]:
    try:
        file = lock.open("w")
    except OSError as error:
        raise SetupError(f"Setting up needs to write to {lock.parent}: {error.strerror}.") from None
    with file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say("Waiting for another ./run to finish setting up")
            fcntl.flock(file, fcntl.LOCK_EX)
        os.set_inheritable(file.fileno(), True)
        yield


def files_under(path: Path) -> Iterator[Path]:
    if path.is_file():
        yield path
    elif path.is_dir():
        for child in sorted(path.iterdir()):
            if child.name != "node_modules" and not child.name.startswith("."):
                yield from files_under(child)
