"""How an image is cut into the squares that the encoder reads, and how a prompt spells them."""

import math
from dataclasses import dataclass

import numpy as np
from PIL import Image

from inference.protocol import Detail
from inference.request import Tile
from inference.vision.config import VisionConfig
from inference.vision.picture import Picture

PLACEHOLDER = "<image>"
"""A template writes one for each image. In the prompt, one stands for each embedding."""

_BORDER = "<fake_token_around_image>"
_AUTO_TILES = 2  # along the longer side, since tiles are slow on a CPU
_MOST_TILES = 6  # the vocabulary names no further row or column


@dataclass(frozen=True)
class Tiling:
    """A grid of tiles and then the whole image as one more. A grid of one is only that last."""

    picture: Picture
    scaled: tuple[int, int]  # the size that keeps its shape, before it is stretched to the grid
    side: int

    @classmethod
    def of(cls, picture: Picture, detail: Detail, config: VisionConfig) -> "Tiling":
        side, (width, height) = config.tile_side, picture.size
        edge = min(config.preprocessing.size.longest_edge, _MOST_TILES * side)
        if detail == "low":
            edge = side
        elif detail == "auto":
            edge = min(edge, side * min(math.ceil(max(width, height) / side), _AUTO_TILES))
        shorter = int(edge / (width / height) if width >= height else edge * (width / height))
        shorter = max(shorter + shorter % 2, 1)
        return cls(picture, (edge, shorter) if width >= height else (shorter, edge), side)

    @property
    def grid(self) -> tuple[int, int]:
        """Columns and rows."""
        return math.ceil(self.scaled[0] / self.side), math.ceil(self.scaled[1] / self.side)

    @property
    def count(self) -> int:
        return len(self._cells()) + 1

    def spell(self, tile_tokens: int) -> str:
        tile, text = PLACEHOLDER * tile_tokens, ""
        for row, column in self._cells():
            ending = "\n" if column + 1 == self.grid[0] else ""
            text += f"{_BORDER}<row_{row + 1}_col_{column + 1}>{tile}{ending}"
        text += "\n" if text else ""
        return f"{text}{_BORDER}<global-img>{tile}{_BORDER}"

    def cut(self) -> list[Tile]:
        """Resized in the same steps as the model's training images were."""
        side, (columns, rows) = self.side, self.grid
        image = self.picture.pixels().resize(self.scaled, Image.Resampling.LANCZOS)
        image = image.resize((columns * side, rows * side), Image.Resampling.LANCZOS)
        corners = [(column * side, row * side) for row, column in self._cells()]
        tiles = [image.crop((left, top, left + side, top + side)) for left, top in corners]
        whole = image.resize((side, side), Image.Resampling.LANCZOS)
        return [np.array(tile) for tile in (*tiles, whole)]

    def _cells(self) -> list[tuple[int, int]]:
        columns, rows = self.grid
        cells = [(row, column) for row in range(rows) for column in range(columns)]
        return cells if len(cells) > 1 else []
