"""A small disk of the drill's own, which it can fill without touching the machine's."""

import errno
import os
import resource
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

_MEGABYTES = 512


@dataclass(frozen=True)
class Disk:
    folder: Path
    is_mounted: bool  # or else it is a plain folder, and is never filled

    @contextmanager
    def full(self, writers: Callable[[], Sequence[psutil.Process]]) -> Iterator[None]:
        with self._filled() if self.is_mounted else _forbidden_to_write(writers()):
            yield

    @contextmanager
    def _filled(self) -> Iterator[None]:
        assert self.folder.is_mount()
        filler, block = self.folder / "filler", bytes(1 << 20)
        try:
            with filler.open("wb", buffering=0) as file:
                for _ in range(_MEGABYTES + 1):
                    file.write(block)
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
        try:
            yield
        finally:
            filler.unlink(missing_ok=True)


@contextmanager
def small_disk(*, may_mount: bool = True) -> Iterator[Disk]:
    """A tmpfs, if this user may mount one."""
    with tempfile.TemporaryDirectory(prefix="hearth-drill-") as name:
        folder = Path(name)
        folder.chmod(0o755)  # PostgreSQL runs as another user
        if may_mount:
            mount = ["mount", "-t", "tmpfs", "-o", f"size={_MEGABYTES}m,mode=755", "hearth-drill"]
            with suppress(FileNotFoundError):
                subprocess.run([*mount, name], capture_output=True, check=False)
        try:
            yield Disk(folder, os.path.ismount(folder))
        finally:
            if folder.is_mount():
                subprocess.run(["umount", "--lazy", name], check=True)


@contextmanager
def _forbidden_to_write(processes: Sequence[psutil.Process]) -> Iterator[None]:
    """With a limit of no bytes on the size of their files, each of their writes fails."""
    soft, hard = resource.getrlimit(resource.RLIMIT_FSIZE)

    def limit(size: int) -> None:
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.rlimit(resource.RLIMIT_FSIZE, (size, hard))

    limit(0)
    try:
        yield
    finally:
        limit(soft)
