"""A run's folder: the files that go in, and those that come out."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path

from chatapp.base import scratch

_PREFIX = "hearth-python-"


class Folder:
    """`work` is where the code stands. `home` takes its caches and temporary files."""

    def __init__(self, root: Path, files: Mapping[str, Path]) -> None:
        self.root, self.work, self.home = root, root / "work", root / "home"
        self.work.mkdir()
        self.home.mkdir()
        for name, source in files.items():
            shutil.copyfile(source, self.work / name)  # a link would let the original be changed
            os.utime(self.work / name, (0, 0))

    def holds_more_than(self, count: int) -> bool:
        entries = chain(_entries(self.work), _entries(self.home))
        return any(at >= count for at, _ in enumerate(entries))

    def statuses(self) -> list[os.stat_result]:
        return [entry.stat(follow_symlinks=False) for entry in _entries(self.root)]

    def made(self) -> list[Path]:
        """The files that the code wrote or changed, oldest first."""
        files = [
            (entry.stat().st_mtime_ns, Path(entry.path))
            for entry in _entries(self.work)
            if entry.is_file(follow_symlinks=False) and os.access(entry.path, os.R_OK)
        ]
        return [path for changed, path in sorted(files) if changed]


@contextmanager
def temporary(files: Mapping[str, Path]) -> Iterator[Folder]:
    root = Path(tempfile.mkdtemp(prefix=_PREFIX))
    try:
        with scratch.held(root):
            yield Folder(root, files)
    finally:
        _remove(root)


def remove_abandoned() -> None:
    """Those of a process that was killed during a run."""
    for root in scratch.abandoned(Path(tempfile.gettempdir()), f"{_PREFIX}*"):
        _remove(root)


def _entries(root: Path) -> Iterator[os.DirEntry[str]]:
    folders = [str(root)]
    while folders:
        with suppress(FileNotFoundError, NotADirectoryError), os.scandir(folders.pop()) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    folders.append(entry.path)
                yield entry


def _remove(root: Path) -> None:
    subprocess.run(["rm", "-rf", "--", root], check=False)  # shutil fails on deep nesting
