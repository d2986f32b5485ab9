"""What `./run` does before `hearth` can start. Only the standard library is there to use."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
BIN = VENV / "bin"
PYTHON = BIN / "python"
FRONTEND = ROOT / "frontend"


class SetupError(Exception):
    """The message says what went wrong and what to do."""
