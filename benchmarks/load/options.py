"""What the command line chooses."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Options:
    folder: Path
    model: str = "HuggingFaceTB/SmolLM2-360M-Instruct"
    scripted: bool = False
    scale: float = 1.0

    def scaled(self, full: int) -> int:
        return max(round(full * self.scale), 1)
