"""Where a model's tensors lie. It is kept in the derived folder, so no later start parses GGUF."""

from pathlib import Path
from typing import NamedTuple, Self

from pydantic import BaseModel

from inference.gguf.names import INDEX


class Entry(NamedTuple):
    shape: tuple[int, ...]  # outermost first, as PyTorch has it
    encoding: str  # such as Q4_K
    offset: int
    size: int  # in bytes
    part: int = 0  # which file


class Index(BaseModel):
    name: str  # as the user gave it
    stamp: str  # of all that the folder was derived from
    architecture: str
    tiled_heads: bool  # Gated DeltaNet's value heads are in llama.cpp's order
    tensors: dict[str, Entry]
    notices: list[str]

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls.model_validate_json((folder / INDEX).read_bytes())
