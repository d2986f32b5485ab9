"""The child process: it raises the walls around itself, and only then reads the code."""

import ast
import ctypes
import errno
import json
import linecache
import mimetypes
import os
import resource
import signal
import site
import socket
import struct
import sys
import traceback
import warnings
from types import ModuleType

from chatapp.tools.sandbox import charts, landlock, seccomp

_SOURCE = "<code>"
_SET_DEATH_SIGNAL, _SET_NO_NEW_PRIVILEGES = 1, 38
_CAPABILITIES_VERSION = 0x20080522


def main() -> None:
    plan = json.loads(sys.argv.pop())
    try:
        _confine(plan["readable"], plan["writable"], plan["limits"])
    except OSError as error:
        sys.exit(str(error))
    sys.path[:] = ["", *sys.path[1:], *plan["packages"]]  # the first was where Hearth is
    site.setquit()
    # openpyxl and others ask for these, which can be seen from here but not read.
    mimetypes.knownfiles.clear()
    sys.meta_path.insert(0, charts.OnImport(plan["fonts"]))
    warnings.formatwarning = _format_warning
    sys.exit(_run(sys.stdin.read()))


def _confine(readable: list[str], writable: list[str], limits: dict[str, int]) -> None:
    libc = ctypes.CDLL(None, use_errno=True)
    for name, limit in limits.items():
        grace = name == "RLIMIT_CPU"  # The soft limit's signal tells why the code ended.
        resource.setrlimit(getattr(resource, name), (limit, limit + grace))
    os.umask(0o077)
    os.nice(5)  # replies go first
    header = ctypes.create_string_buffer(struct.pack("=Ii", _CAPABILITIES_VERSION, 0))
    if (
        libc.capset(header, bytes(24))  # none, so root is like anyone else
        or libc.prctl(_SET_NO_NEW_PRIVILEGES, *map(ctypes.c_ulong, (1, 0, 0, 0)))
        or libc.prctl(_SET_DEATH_SIGNAL, ctypes.c_ulong(signal.SIGKILL))
    ):
        raise OSError(f"Privileges could not be given up: {os.strerror(ctypes.get_errno())}.")
    landlock.restrict(readable, writable)
    seccomp.restrict()


def _run(code: str) -> int:
    """As in a notebook, the value of a last expression is printed and open figures are shown."""
    linecache.cache[_SOURCE] = (len(code), None, code.splitlines(keepends=True), _SOURCE)
    module = sys.modules["__main__"] = ModuleType("__main__")
    try:
        tree = ast.parse(code, _SOURCE)
        last = tree.body.pop() if tree.body and isinstance(tree.body[-1], ast.Expr) else None
        exec(compile(tree, _SOURCE, "exec"), vars(module))  # noqa: S102
        if isinstance(last, ast.Expr):
            value = eval(compile(ast.Expression(last.value), _SOURCE, "eval"), vars(module))  # noqa: S307
            if value is not None and not _is_drawing(value):
                print(repr(value) if isinstance(value, str) else value)
        if pyplot := sys.modules.get("matplotlib.pyplot"):
            pyplot.show()
    except Exception as error:  # noqa: BLE001 - it is the code's own, and goes to its author
        report = traceback.TracebackException.from_exception(error)
        report.stack[:] = [frame for frame in report.stack if frame.filename == _SOURCE][-5:]
        print(*report.format(chain=False), _wall_met(error), sep="", end="", file=sys.stderr)
        return 1
    return 0


def _wall_met(error: BaseException) -> str:
    """The limit that lies behind an error, which Python cannot know of."""
    if isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM:
        return f"Code may use {_megabytes(resource.RLIMIT_AS)} of memory.\n"
    if isinstance(error, OSError) and error.errno == errno.EFBIG:
        return f"A file may hold {_megabytes(resource.RLIMIT_FSIZE)}.\n"
    if isinstance(error, PermissionError | socket.gaierror) or "start new thread" in str(error):
        return "Code has no network, no other process or thread, and no files outside its folder.\n"
    return _wall_met(error.__context__) if error.__context__ else ""


def _megabytes(limit: int) -> str:
    return f"{resource.getrlimit(limit)[0] // 1_000_000:,} MB"


def _format_warning(
    message: Warning | str,
    category: type[Warning],
    filename: str,
    lineno: int,
    line: str | None = None,
) -> str:
    place = f"Line {lineno}: " if filename == _SOURCE else ""
    return f"{place}{category.__name__}: {message}\n"


def _is_drawing(value: object) -> bool:
    first = value[0] if isinstance(value, list) and value else value
    return type(first).__module__.startswith("matplotlib")
