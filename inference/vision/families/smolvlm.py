"""Idefics3 and SmolVLM: a grid of square tiles, and then the whole image as one more."""

import math
from functools import partial
from typing import TYPE_CHECKING, Self

import numpy as np
from PIL import Image
from pydantic import BaseModel, PositiveInt, model_validator

from inference.protocol import Detail
from inference.request import Tile
from inference.vision.family import Encoder, Layout, SiglipTower, Vision
from inference.vision.picture import Picture
from inference.vision.preprocessing import Preprocessing

if TYPE_CHECKING:
    from inference.vision.towers import Towers

_AUTO_TILES = 2  # along the longer side, since tiles are slow on a CPU
_MOST_TILES = 6  # the vocabulary names no further row or column


class Size(BaseModel):
    longest_edge: PositiveInt


class TiledPreprocessing(Preprocessing):
    size: Size


class SmolVlm(Vision):
    placeholder = token = "<image>"
    borders = ("<fake_token_around_image>",)
    stored_under = "vision_model."
    library_bytes = 300_000_000  # only PyTorch

    vision_config: SiglipTower
    preprocessing: TiledPreprocessing
    scale_factor: PositiveInt  # a square of patches with this side becomes one token

    @model_validator(mode="after")
    def _check_division(self) -> Self:
        tower = self.vision_config
        if tower.hidden_size % tower.num_attention_heads or tower.patches % self.scale_factor:
            raise ValueError("the heads or the scale factor do not divide the encoder's sizes")
        return self

    @property
    def weight_bits(self) -> int:
        return 32

    def layout(self, picture: Picture, detail: Detail) -> Layout:
        scaled = self._scaled(picture, detail)
        across = self.vision_config.patches // self.scale_factor
        columns, rows = (math.ceil(edge / self.vision_config.image_size) for edge in scaled)
        cells = [(row, column) for row in range(rows) for column in range(columns)]
        cells = cells if len(cells) > 1 else []  # a grid of one is only the whole
        tile, border, text = self.token * across**2, self.borders[0], ""
        for row, column in cells:
            ending = "\n" if column + 1 == columns else ""
            text += f"{border}<row_{row + 1}_col_{column + 1}>{tile}{ending}"
        text += "\n" if text else ""
        text += f"{border}<global-img>{tile}{border}"
        cut = partial(self._cut, picture, scaled, (columns, rows), cells)
        return Layout(text, scaled, (across, across), cut, tiles=len(cells) + 1)

    def load(self, towers: "Towers") -> Encoder:
        from inference.vision.siglip import SiglipEncoder

        return SiglipEncoder(self.vision_config, self.scale_factor, self.preprocessing, towers)

    def footprint(self) -> tuple[int, int]:
        tower = self.vision_config
        return tower.weights(mlp_matrices=2), tower.activations(tower.patches**2)

    def _scaled(self, picture: Picture, detail: Detail) -> tuple[int, int]:
        """The size that keeps its shape, before it is stretched to the grid."""
        side, (width, height) = self.vision_config.image_size, picture.size
        edge = min(self.preprocessing.size.longest_edge, _MOST_TILES * side)
        if detail == "low":
            edge = side
        elif detail == "auto":
            edge = min(edge, side * min(math.ceil(max(width, height) / side), _AUTO_TILES))
        shorter = int(edge / (width / height) if width >= height else edge * (width / height))
        shorter = max(shorter + shorter % 2, 1)
        return (edge, shorter) if width >= height else (shorter, edge)

    def _cut(
        self,
        picture: Picture,
        scaled: tuple[int, int],
        grid: tuple[int, int],
        cells: list[tuple[int, int]],
    ) -> list[Tile]:
        """Resized in the same steps as the model's training images were."""
        side = self.vision_config.image_size
        image = picture.pixels().resize(scaled, Image.Resampling.LANCZOS)
        image = image.resize((grid[0] * side, grid[1] * side), Image.Resampling.LANCZOS)
        corners = [(column * side, row * side) for row, column in cells]
        tiles = [image.crop((left, top, left + side, top + side)) for left, top in corners]
        whole = image.resize((side, side), Image.Resampling.LANCZOS)
        return [np.array(tile) for tile in (*tiles, whole)]
