"""Which files a process may open. See the kernel's userspace-api/landlock."""

import ctypes
import os
import struct
from collections.abc import Iterable

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446  # the same on every architecture
_ASK_VERSION = _PATH_BENEATH = 1

_WRITE_FILE, _READ_FILE, _READ_DIR, _REMOVE_DIR, _REMOVE_FILE = (1 << bit for bit in range(1, 6))
_MAKE_DIR, _MAKE_FILE, _MOVE, _TRUNCATE = 1 << 7, 1 << 8, 1 << 13, 1 << 14
_READ = _READ_FILE | _READ_DIR
_WRITE = _WRITE_FILE | _REMOVE_DIR | _REMOVE_FILE | _MAKE_DIR | _MAKE_FILE | _MOVE | _TRUNCATE
_OF_A_FILE = _READ_FILE | _WRITE_FILE | _TRUNCATE
_RIGHTS_BY_VERSION = {1: 13, 2: 14}  # how many there are; from version 3 on, the 15 used here

_libc = ctypes.CDLL(None, use_errno=True)


def restrict(readable: Iterable[str], writable: Iterable[str]) -> None:
    """For good. Nothing can be executed, and no link, pipe, socket or device made."""
    version = _call(_CREATE_RULESET, None, 0, _ASK_VERSION)
    handled = (1 << _RIGHTS_BY_VERSION.get(version, 15)) - 1
    ruleset = _call(_CREATE_RULESET, struct.pack("=Q", handled), 8, 0)
    for paths, rights in ((readable, _READ), (writable, _READ | _WRITE)):
        for path in filter(os.path.exists, paths):
            granted = rights & handled & (-1 if os.path.isdir(path) else _OF_A_FILE)  # noqa: PTH112
            place = os.open(path, os.O_PATH)
            _call(_ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", granted, place), 0)
            os.close(place)
    _call(_RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _call(*arguments: int | bytes | None) -> int:
    words = [ctypes.c_long(one) if isinstance(one, int) else one for one in arguments]
    if (result := _libc.syscall(*words)) < 0:
        raise OSError(
            f"Landlock is not available ({os.strerror(ctypes.get_errno())}). It needs Linux 5.13 "
            "or later with `landlock` among the kernel's security modules, and Docker 23 or later."
        )
    return int(result)
