"""Watching the calls by which real processes put things on the disk. Linux only."""

from pathlib import Path

from tests.support.programs import run


class Syncs:
    """It watches the processes that are started with `environment`."""

    def __init__(self, folder):
        library, self._log, self._skip = (folder / f"syncs.{end}" for end in ("so", "log", "skip"))
        run("cc", "-shared", "-fPIC", "-o", library, Path(__file__).with_suffix(".c"), "-ldl")
        self._log.touch()
        paths = {"LD_PRELOAD": library, "SYNC_LOG": self._log, "SYNC_SKIP": self._skip}
        self.environment = {name: str(path) for name, path in paths.items()}

    def taken(self):
        """The calls since this was last asked, as "sync PATH" and "rename NEW_PATH"."""
        calls = self._log.read_text().splitlines()
        self._log.write_text("")
        return calls

    def skip(self, skips):
        if skips:
            self._skip.touch()
        else:
            self._skip.unlink(missing_ok=True)
