"""How much a running child has put on the disk."""

import os
import signal
import subprocess
from pathlib import Path

from chatapp.tools.sandbox.folder import Folder

_BLOCK = 4096


def exceeds(child: subprocess.Popen[bytes], place: Folder, limit: int, largest_file: int) -> bool:
    """Whether it has written more than `limit` bytes, or its files take more than that."""
    process = Path(f"/proc/{child.pid}")
    try:
        counts = dict(line.split(": ") for line in (process / "io").read_text().splitlines())
        if (written := int(counts["wchar"])) > limit:
            return True
        # One byte can take a whole block. But most small writes are prints, or join the one before.
        if written + _BLOCK * int(counts["syscw"]) <= limit:
            return False
        os.kill(child.pid, signal.SIGSTOP)  # so that no file moves while they are counted
        try:
            os.waitid(os.P_PID, child.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
            return _occupied(process, place, largest_file) > limit
        finally:
            os.kill(child.pid, signal.SIGCONT)
    except PermissionError:  # as it exits, its counters become root's
        child.wait(timeout=5)
        return False


def _occupied(process: Path, place: Folder, largest_file: int) -> int:
    """With the files that it has unlinked and still holds, open or mapped."""
    found = [*place.statuses(), *(path.stat() for path in (process / "fd").iterdir())]
    sizes = {(status.st_dev, status.st_ino): 512 * status.st_blocks for status in found}
    mappings = (process / "maps").read_bytes().splitlines()
    hidden = sum(
        line.endswith(b" (deleted)") and place.root.name.encode() in line for line in mappings
    )
    return sum(sizes.values()) + hidden * largest_file
