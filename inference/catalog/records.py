"""What the choice of a default remembers between starts, as JSON files in the engine's cache."""

import json
import os
from contextlib import suppress
from pathlib import Path


def read(path: Path) -> dict[str, float]:
    """Empty if it is missing or damaged: all of it can be found out again."""
    with suppress(OSError, ValueError, TypeError, AttributeError):
        return {key: float(value) for key, value in json.loads(path.read_bytes()).items()}
    return {}


def add(path: Path, values: dict[str, float]) -> None:
    with suppress(OSError):  # packing and `hearth doctor` report a cache that cannot be written
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{os.getpid()}")
        partial.write_text(json.dumps(read(path) | values, indent=2))
        partial.replace(path)
