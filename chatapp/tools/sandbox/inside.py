"""The child process: it raises the walls around itself, and only then reads the code."""

import ast
import ctypes
import json
import linecache
import mimetypes
import os
import resource
import signal
import site
import struct
import sys
import traceback
from types import ModuleType

from chatapp.tools.sandbox import landlock, seccomp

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
    sys.exit(_run(sys.stdin.read()))


def _confine(readable: list[str], writable: list[str], limits: dict[str, int]) -> None:
    libc = ctypes.CDLL(None, use_errno=True)
    for name, limit in limits.items():
        resource.setrlimit(getattr(resource, name), (limit, limit))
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
        print(*report.format(chain=False), sep="", end="", file=sys.stderr)
        return 1
    return 0


def _is_drawing(value: object) -> bool:
    first = value[0] if isinstance(value, list) and value else value
    return type(first).__module__.startswith("matplotlib")
