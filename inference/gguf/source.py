"""A GGUF model on this machine."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Source:
    files: tuple[Path, ...]
    # What Ollama keeps beside the weights.
    go_template: str = ""
    parameters: dict[str, Any] = field(default_factory=dict)
    notices: tuple[str, ...] = ()
