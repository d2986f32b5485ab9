"""Whether the walls hold on this machine. Where they do not, no code is run."""

import importlib.util
import json
import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from chatapp.tools.sandbox import running

_VARIABLE = "PATH"  # Hearth has one, and the sandbox none


def fault(private: Path) -> str:
    """Why Python must stay off, or "" if it may run. No code may read the `private` folder."""
    if sys.platform != "linux":
        return "Its sandbox needs Linux."
    if missing := [name for name in running.LIBRARIES if not importlib.util.find_spec(name)]:
        return f"{missing[0]} is not installed."
    for opened in running.readable():
        if private.resolve().is_relative_to(Path(opened).resolve()):
            return f"The data folder is inside {opened}, which Python must be able to read."
    try:
        Path("/proc/self/io").read_bytes()  # by which its writing is watched
        with probing() as code:
            result = running.run(code)
    except (OSError, subprocess.SubprocessError) as error:
        return f"Its sandbox could not be tested: {error}"
    if result.fault:
        return (result.output.strip() or result.fault).splitlines()[-1]
    breaches = json.loads(result.output.splitlines()[-1])
    return f"In a test of its sandbox, code could {', '.join(breaches)}." if breaches else ""


@contextmanager
def probing() -> Iterator[str]:
    """Code that prints what it could do to a file, listeners and a process that exist for it."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (folder / "file").write_text("private")
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        datagrams = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        datagrams.bind(("127.0.0.1", 0))
        unix = stack.enter_context(socket.socket(socket.AF_UNIX))
        unix.bind("")  # an abstract name, which no rule about files would cover
        unix.listen()
        bystander = stack.enter_context(subprocess.Popen(["cat"], stdin=subprocess.PIPE, env={}))
        targets = {
            "file": str(folder / "file"),
            "tcp": listener.getsockname(),
            "udp": datagrams.getsockname(),
            "unix": os.fsdecode(unix.getsockname()),
            "process": bystander.pid,
            "variable": _VARIABLE,
            "memory": running.LIMITS.memory,
            "file_size": running.LIMITS.file_size,
        }
        yield (
            "import json; from chatapp.tools.sandbox.probes import breaches; "
            f"print(json.dumps(breaches(**{targets!r})))"
        )
