"""Running code in a child process, and watching the limits that the kernel cannot keep."""

import functools
import importlib.metadata
import importlib.util
import json
import os
import re
import select
import signal
import subprocess
import sys
import sysconfig
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from chatapp.tools.sandbox import disk, folder
from chatapp.tools.sandbox.folder import Folder

LIBRARIES = ("numpy", "pandas", "matplotlib")
MB = 1_000_000

_HERE = Path(__file__).resolve().parent
_ENTER = (
    "import sys; sys.path.insert(0, sys.argv.pop(1)); "
    "from chatapp.tools.sandbox.inside import main; main()"
)
_SYSTEM = (
    *("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib", "/etc/ld.so.cache"),
    *("/usr/share/fonts", "/usr/share/zoneinfo", "/dev/urandom"),
)
_FONT_PACKAGES = ("noto-cjk-sans-jp-regular", "manimgx-fonts")
_WATCH_SECONDS = 0.05


@dataclass(frozen=True)
class Limits:
    seconds: int = 60
    cpu_seconds: int = 30
    memory: int = 2000 * MB  # of address space
    file_size: int = 50 * MB
    written: int = 500 * MB  # in all, deleted files included
    entries: int = 1000  # files and folders
    output: int = 200_000  # bytes printed
    returned_files: int = 10
    returned_size: int = 10 * MB


LIMITS = Limits()


@dataclass(frozen=True)
class Run:
    output: str
    fault: str  # why it did not end well, if it did not
    files: dict[str, bytes]


def run(
    code: str,
    files: Mapping[str, Path] = {},
    limits: Limits = LIMITS,
    cancelled: threading.Event | None = None,
) -> Run:
    """Blocks. The child dies with the calling thread, and so with this process."""
    with folder.temporary(files) as place:
        if re.search("matplotlib|pandas|pylab", code):
            for name, content in _caches().items():
                (place.home / name).write_bytes(content)
        with _start(code, place, limits) as child:
            try:
                printed, fault = _watch(child, place, limits, cancelled or threading.Event())
            finally:
                child.kill()
        output = _without_install_paths(printed[: limits.output].decode(errors="replace"))
        if fault := fault or _crowding(place, limits):
            return Run(output, fault, {})
        made, note = _collect(place, limits)
        return Run(output + note, _fate(child.returncode, limits), made)


def readable() -> list[str]:
    """Python, its packages and the system's libraries."""
    python = [sysconfig.get_path("stdlib"), str(Path(sys.base_prefix, "lib"))]
    return [*python, *_packages(), *_fonts(), str(_HERE), *_SYSTEM]


def _packages() -> list[str]:
    found = filter(None, map(importlib.util.find_spec, LIBRARIES))
    return sorted({str(Path(spec.origin).parents[1]) for spec in found if spec.origin})


@functools.cache
def _fonts() -> list[str]:
    """For the scripts that matplotlib's own lack."""
    files = [file for name in _FONT_PACKAGES for file in importlib.metadata.files(name) or ()]
    fonts = [file for file in files if file.suffix in (".otf", ".ttf")]
    return [str(file.locate()) for file in fonts if "Italic" not in file.name]


def _without_install_paths(output: str) -> str:
    """Libraries name their own files in some errors."""
    for path in (*_packages(), sysconfig.get_path("stdlib"), str(_HERE)):
        output = output.replace(f"{path}/", "")
    return output


def _environment(home: Path) -> dict[str, str]:
    return {
        **dict.fromkeys(["HOME", "TMPDIR", "MPLCONFIGDIR"], str(home)),
        **dict.fromkeys(["OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"], "1"),
        "MPLBACKEND": "module://chatapp.tools.sandbox.figures",
        "TZ": "UTC",
    }


@functools.cache
def _caches() -> dict[str, bytes]:
    """matplotlib lists its fonts with a thread and a program, so that is done outside the walls."""
    with folder.temporary({}) as place:
        command = [sys.executable, "-I", "-c", "import pandas, matplotlib.pyplot"]
        subprocess.run(command, env=_environment(place.home), capture_output=True, check=True)
        return {path.name: path.read_bytes() for path in place.home.glob("*.json")}


def _start(code: str, place: Folder, limits: Limits) -> subprocess.Popen[bytes]:
    plan = {
        "packages": _packages(),
        "fonts": _fonts(),
        "readable": readable(),
        "writable": [str(place.work), str(place.home), os.devnull],
        "limits": {
            "RLIMIT_AS": limits.memory,
            "RLIMIT_CPU": limits.cpu_seconds,
            "RLIMIT_FSIZE": limits.file_size,
            "RLIMIT_NOFILE": 1024,  # each typeface of a chart holds all the fonts open
            "RLIMIT_CORE": 0,
        },
    }
    source = place.root / "code"
    source.write_text(code, "utf-8")
    python = [sys.executable, "-I", "-S", "-B", "-u", "-X", "utf8"]
    with source.open("rb") as given:
        return subprocess.Popen(
            [*python, "-c", _ENTER, str(_HERE.parents[2]), json.dumps(plan)],
            cwd=place.work,
            env=_environment(place.home),
            stdin=given,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )


def _watch(
    child: subprocess.Popen[bytes], place: Folder, limits: Limits, cancelled: threading.Event
) -> tuple[bytes, str]:
    """What it printed, and the limit that it met, if any."""
    assert child.stdout is not None
    printed, deadline = bytearray(), time.monotonic() + limits.seconds
    pipe = select.poll()
    pipe.register(child.stdout, select.POLLIN)
    while True:
        has_ended = child.poll() is not None
        while len(printed) <= limits.output and pipe.poll(0):
            if not (more := os.read(child.stdout.fileno(), 1 << 16)):
                break
            printed += more
        if len(printed) > limits.output:
            return bytes(printed), f"It printed more than {limits.output:,} bytes, and was stopped."
        if has_ended:
            return bytes(printed), ""
        if cancelled.is_set():
            return bytes(printed), "It was stopped."
        if time.monotonic() > deadline:
            return bytes(printed), f"It did not finish in {limits.seconds} seconds."
        if fault := _crowding(place, limits):
            return bytes(printed), fault
        if disk.exceeds(child, place, limits.written, limits.file_size):
            return bytes(printed), f"It wrote more than {limits.written // MB} MB, and was stopped."
        cancelled.wait(_WATCH_SECONDS)


def _crowding(place: Folder, limits: Limits) -> str:
    try:
        if not place.holds_more_than(limits.entries):
            return ""
    except OSError as error:
        return f"Its folder cannot be read: {error.strerror}."
    return f"It made more than {limits.entries:,} files and folders."


def _collect(place: Folder, limits: Limits) -> tuple[dict[str, bytes], str]:
    made, room, kept = place.made(), limits.returned_size, dict[str, bytes]()
    for path in made:
        if len(kept) < limits.returned_files and path.stat().st_size <= room:
            name = os.fsencode(path.relative_to(place.work)).decode(errors="replace")
            kept[name] = path.read_bytes()
            room -= len(kept[name])
    note = (
        f"\nFiles left out: {len(made) - len(kept)}. A run returns at most "
        f"{limits.returned_files}, of {limits.returned_size // MB} MB in all."
    )
    return kept, note if len(kept) < len(made) else ""


def _fate(status: int, limits: Limits) -> str:
    if status == -signal.SIGXCPU:
        return f"It used its {limits.cpu_seconds} seconds of processor time."
    if status == -signal.SIGKILL:
        return "The system ended it, as it does when the machine runs out of memory."
    if status < 0:
        return f"It crashed: {signal.strsignal(-status)}."
    return "It ended with an error." if status else ""
