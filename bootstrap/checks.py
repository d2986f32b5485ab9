"""`./run test`: every check, whatever the ones before it found."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from bootstrap import BIN, FRONTEND, PYTHON, ROOT
from bootstrap.recipe import NINJA
from bootstrap.terminal import run_quietly, say

Fault = Callable[[], str | None]
"""Waits for a check to end, and gives its output if it failed."""

DEBIAN_PACKAGES = {  # by the program that each brings
    "chromium": "chromium",
    "chromium-headless-shell": "chromium-headless-shell",
    "redis-server": "redis-server",
    "pg_createcluster": "postgresql",
    "nginx": "nginx",
    "curl": "curl",
    "qemu-aarch64": "qemu-user",
    "aarch64-linux-gnu-g++": "g++-aarch64-linux-gnu",
}

# Debian 12's Compose is too old to read our files, so conda-forge's goes here.
COMPOSE = ROOT / "build/compose/bin/docker-compose"
SEAWEEDFS = ROOT / "build/seaweedfs/bin/weed"
OIDC_PROVIDER = ROOT / "tests/support/oidc"

NPM_RUN = ("npm", "--prefix", FRONTEND, "run", "--silent")
# These run beside pytest. With `nice` they take the moments in which the tests wait.
STATIC_CHECKS: dict[str, Sequence[str | Path]] = {
    "ruff check": [BIN / "ruff", "check"],
    "ruff format": [BIN / "ruff", "format", "--check"],
    "mypy": ["nice", BIN / "mypy"],
    "import-linter": ["nice", BIN / "lint-imports"],
    "tsc": ["nice", *NPM_RUN, "typecheck"],
    "eslint": ["nice", *NPM_RUN, "lint"],
    "front-end tests": [*NPM_RUN, "test"],  # which have deadlines
}


def run_all(pytest_arguments: Sequence[str]) -> int:
    install_programs()
    # For the tests that compile, on a machine with no CMake or Ninja of its own.
    os.environ["PATH"] += f"{os.pathsep}{BIN}{os.pathsep}{NINJA.parent}"
    with ExitStack() as stack:
        # mypy's Django plugin imports the settings, which must not be the user's own.
        environment = {k: v for k, v in os.environ.items() if not k.startswith("HEARTH_")}
        environment["HEARTH_DATA"] = stack.enter_context(tempfile.TemporaryDirectory())
        faults = {
            name: stack.enter_context(started(command, environment))
            for name, command in STATIC_CHECKS.items()
        }
        say("Fetching the models that the tests use")
        run_quietly(PYTHON, "-m", "tests.support.downloads")
        status, summary = run_pytest(pytest_arguments)
        print()
        failed = [name for name, fault in faults.items() if not passes(name, fault)]

    if status:
        failed.append("pytest")
    if failed:
        print(f"\nFAILED CHECKS: {', '.join(failed)}")
    print(summary)
    return 1 if failed else 0


def install_programs() -> None:
    install_from_debian()
    install_from_conda_forge("docker-compose", COMPOSE)
    install_from_conda_forge("seaweedfs", SEAWEEDFS)
    install_oidc_provider()


def install_oidc_provider() -> None:
    lock, installed = OIDC_PROVIDER / "package-lock.json", OIDC_PROVIDER / "node_modules"
    if not installed.exists() or installed.stat().st_mtime < lock.stat().st_mtime:
        say("Installing oidc-provider")
        run_quietly("npm", "ci", cwd=OIDC_PROVIDER)


def install_from_conda_forge(package: str, program: Path) -> None:
    if program.exists() or not shutil.which("micromamba"):
        return  # The tests then look for the machine's own.
    say(f"Installing {package}")
    place = ["--prefix", str(program.parents[1]), "--channel", "conda-forge"]
    run_quietly("micromamba", "create", "--yes", *place, package)


def install_from_debian() -> None:
    missing = [package for program, package in DEBIAN_PACKAGES.items() if not shutil.which(program)]
    if not missing:
        return
    if os.geteuid() != 0 or not shutil.which("apt-get"):
        say(
            "Some tests need programs that are missing, and will be skipped (in CI they fail). "
            f"On Debian: sudo apt-get install {' '.join(missing)}"
        )
        return
    say(f"Installing {', '.join(missing)}")
    run_quietly("apt-get", "update")
    install = ["apt-get", "install", "--yes", "--no-install-recommends"]
    run_quietly(*install, *missing, DEBIAN_FRONTEND="noninteractive")


@contextmanager
def started(command: Sequence[str | Path], environment: dict[str, str]) -> Iterator[Fault]:
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        try:
            check = subprocess.Popen(
                command, cwd=ROOT, env=environment, stdout=output, stderr=output
            )
        except OSError as error:
            yield partial(str, error)
            return

        def fault() -> str | None:
            status = check.wait()
            output.seek(0)
            return output.read() if status else None

        try:
            yield fault
        finally:
            check.terminate()
            check.wait()


def passes(name: str, fault: Fault) -> bool:
    """A check's output is shown only if it fails."""
    print(f"{name}: ", end="", flush=True)
    output = fault()
    print("ok" if output is None else f"FAILED\n{output}", flush=True)
    return output is None


def run_pytest(arguments: Sequence[str]) -> tuple[int, str]:
    """Passes its output on as it comes, and returns its status and its last line."""
    colour = ["--color=yes"] if sys.stdout.isatty() else []
    # Files stay whole, for their shared servers, and in the order that tests/conftest.py gives.
    parallel = ["-n", "auto", "--maxprocesses=6", "--dist=loadfile", "--no-loadscope-reorder"]
    command = [str(PYTHON), "-m", "pytest", *colour, *parallel, *arguments]
    tail = b""
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, bufsize=0) as pytest:
        assert pytest.stdout is not None
        while chunk := pytest.stdout.read(65536):
            sys.stdout.buffer.write(chunk)
            sys.stdout.flush()
            tail = (tail + chunk)[-4096:]
    return pytest.returncode, tail.decode(errors="replace").strip().rpartition("\n")[2]
