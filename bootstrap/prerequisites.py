"""What the machine must bring. Each check describes what it misses, or returns None."""

import importlib.util
import os
import re
import shlex
import shutil
import subprocess
import sysconfig
from pathlib import Path


def node() -> str | None:
    found = output_of(["node", "--version"]) or "none"
    version = tuple(map(int, re.findall(r"\d+", found)))
    # The versions that Vite runs on.
    if not ((20, 19) <= version < (21,) or version >= (22, 12)):
        return f"Node.js 20.19+ or 22.12+ (found: {found}). Get it from https://nodejs.org."
    if not shutil.which("npm"):
        return "npm, which comes with Node.js. On Debian or Ubuntu: apt install npm"
    return None


def compiler() -> str | None:
    command = shlex.split(os.environ.get("CXX") or "c++")
    probe = "#include <optional>\nstd::optional<int> probe;\n"
    if output_of([*command, "-std=c++17", "-fsyntax-only", "-x", "c++", "-"], probe) is not None:
        return None
    found = (output_of([*command, "--version"]) or "none").splitlines()[0]
    return (
        f"A C++ compiler that knows C++17 (found: {found}). "
        "On Debian or Ubuntu: apt install g++; on macOS: xcode-select --install"
    )


def python_headers() -> str | None:
    if Path(sysconfig.get_path("include"), "Python.h").exists():
        return None
    return "Python's C headers. On Debian or Ubuntu: apt install python3-dev"


def python_venv() -> str | None:
    if importlib.util.find_spec("ensurepip"):
        return None
    return "Python's venv module. On Debian or Ubuntu: apt install python3-venv"


def output_of(command: list[str], stdin: str = "") -> str | None:
    """None if the program is missing or fails."""
    try:
        done = subprocess.run(command, input=stdin, capture_output=True, text=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return None
    return done.stdout.strip()
