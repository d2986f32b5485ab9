"""Mistral 3's Pixtral: an image is only ever scaled down, and a token ends each row of it."""

import math
from typing import TYPE_CHECKING, Literal

from pydantic import BaseModel, PositiveFloat, PositiveInt

from hearth_kernels.ops import Embeddings
from inference.protocol import Detail
from inference.request import Tile
from inference.vision.family import MOST_TOKENS, Encoder, Layout, Tower, Vision
from inference.vision.picture import Picture
from inference.vision.preprocessing import Preprocessing

if TYPE_CHECKING:
    from inference.vision.towers import Towers


class Size(BaseModel):
    longest_edge: PositiveInt = 1024


class PixtralPreprocessing(Preprocessing):
    size: Size = Size()
    image_mean: tuple[float, float, float] = (0.48145466, 0.4578275, 0.40821073)
    image_std: tuple[PositiveFloat, PositiveFloat, PositiveFloat] = (
        0.26862954,
        0.26130258,
        0.27577711,
    )


class Pixtral(Vision):
    placeholder = token = "[IMG]"
    borders = ("[IMG_BREAK]", "[IMG_END]")
    stored_under = "vision_tower."

    vision_config: Tower
    preprocessing: PixtralPreprocessing
    spatial_merge_size: PositiveInt
    vision_feature_layer: Literal[-1]

    def layout(self, picture: Picture, detail: Detail) -> Layout:
        side = self.vision_config.patch_size * self.spatial_merge_size
        longest = min(self.preprocessing.size.longest_edge, math.isqrt(MOST_TOKENS[detail]) * side)
        shrink = max(max(picture.size) / longest, 1)
        columns, rows = (math.ceil(max(int(edge / shrink), 1) / side) for edge in picture.size)
        text = self.borders[0].join([self.token * columns] * rows) + self.borders[1]
        return self.one_tile(picture, text, (columns, rows), side, runs=rows)

    def load(self, towers: "Towers") -> Encoder:
        from torch import Tensor
        from transformers.models.mistral3.modeling_mistral3 import Mistral3MultiModalProjector

        tower = towers.tower("vision_tower.")
        projector = towers.module(
            lambda: Mistral3MultiModalProjector(towers.config), "multi_modal_projector."
        )
        towers.report(tower.transformer.layers)

        def encode(tile: Tile) -> Embeddings:
            pixels = towers.pixels(tile, self.preprocessing).movedim(-1, 0)
            rows: Tensor = projector(tower(pixels[None]).last_hidden_state[0], [tile.shape[:2]])
            return rows.cpu().numpy()

        return encode

    def footprint(self) -> tuple[int, int]:
        tower, patches = self.vision_config, MOST_TOKENS["high"] * self.spatial_merge_size**2
        mask = patches**2
        return tower.weights(mlp_matrices=3), tower.activations(patches) + mask
