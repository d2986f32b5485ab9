"""Progress on standard error. Standard output belongs to the command that follows."""

import os
import shlex
import shutil
import subprocess
import sys
from collections import deque
from pathlib import Path

from bootstrap import ROOT, SetupError

CLEAR_LINE = "\r\x1b[K"


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def run_quietly(*command: str | Path, cwd: Path = ROOT, **environment: str) -> None:
    """Show only the program's latest line, and the end of its output if it fails."""
    tail: deque[str] = deque(maxlen=60)
    with subprocess.Popen(
        command,
        cwd=cwd,
        env=os.environ | environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        close_fds=False,  # it shares the set-up lock, in case it outlives us
    ) as process:
        assert process.stdout is not None
        try:
            for line in process.stdout:
                tail.append(line)
                show_status(f"  {line.strip()}")
        except KeyboardInterrupt:
            process.terminate()
            raise
        finally:
            show_status("")
    if process.returncode:
        shown = shlex.join(map(str, command))
        raise SetupError(
            f"{''.join(tail)}\nThis failed with status {process.returncode}: {shown}\n"
            "Mend the cause shown above and start ./run again; finished steps are kept."
        )


def show_status(text: str) -> None:
    if sys.stderr.isatty():
        width = shutil.get_terminal_size().columns - 1
        print(CLEAR_LINE + text[:width], end="", file=sys.stderr, flush=True)
