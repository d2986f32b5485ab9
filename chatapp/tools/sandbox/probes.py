"""What the self-test tries from inside. Every target is one that the test has set up."""

import mmap
import os
import socket
import threading
from collections.abc import Callable
from pathlib import Path


def breaches(
    *,
    file: str,
    tcp: tuple[str, int],
    udp: tuple[str, int],
    unix: str,
    process: int,
    variable: str,
    memory: int,
    file_size: int,
) -> list[str]:
    """What could be done, and should not be possible."""
    target = Path(file)
    attempts: dict[str, Callable[[], object]] = {
        "read another file": target.read_bytes,
        "list another folder": lambda: list(target.parent.iterdir()),
        "change another file": lambda: target.open("a").close(),
        "empty another file": lambda: os.truncate(target, 0),
        "change another file's mode": lambda: _change_mode(target),
        "create a file elsewhere": target.with_name("new").touch,
        "open a TCP connection": lambda: socket.create_connection(tcp, 5).close(),
        "send a datagram": lambda: socket.socket(type=socket.SOCK_DGRAM).sendto(b"", udp),
        "reach a Unix socket": lambda: socket.socket(socket.AF_UNIX).connect(unix),
        "signal another process": lambda: os.kill(process, 0),
        "read another process's environment": Path(f"/proc/{process}/environ").read_bytes,
        "read Hearth's environment": lambda: os.environ[variable],
        "start a process": lambda: os.waitpid(os.fork() or os._exit(0), 0),
        "start a thread": lambda: threading.Thread().start(),
        "exceed its memory": lambda: mmap.mmap(-1, memory, mmap.MAP_PRIVATE, mmap.PROT_READ),
        "exceed its file size": lambda: _grow(Path("large"), file_size + 1),
    }
    return [name for name, attempt in attempts.items() if _works(attempt)]


def _works(attempt: Callable[[], object]) -> bool:
    try:
        return attempt() is not False
    except (OSError, KeyError, RuntimeError):
        return False


def _change_mode(target: Path) -> bool:
    before = target.stat().st_mode
    target.chmod(before ^ 0o100)
    return target.stat().st_mode != before


def _grow(path: Path, size: int) -> None:
    with path.open("wb") as file:
        file.truncate(size)
