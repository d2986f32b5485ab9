"""Gemma 3: every image is stretched to one square, which SigLIP reads."""

import math
from typing import TYPE_CHECKING

from PIL import Image
from pydantic import Field

from hearth_kernels.ops import MAX_ROWS, Embeddings
from inference.protocol import Detail
from inference.request import Tile
from inference.vision.family import Encoder, Layout, SiglipTower, Vision
from inference.vision.picture import Picture
from inference.vision.preprocessing import Preprocessing

if TYPE_CHECKING:
    from inference.vision.towers import Towers


class Gemma3Preprocessing(Preprocessing):
    resample: Image.Resampling = Image.Resampling.BILINEAR


class Gemma3(Vision):
    placeholder = "<start_of_image>"
    token = "<image_soft_token>"
    borders = ("<end_of_image>",)
    stored_under = "vision_tower."

    vision_config: SiglipTower
    preprocessing: Gemma3Preprocessing
    mm_tokens_per_image: int = Field(gt=0, le=MAX_ROWS)

    @property
    def sees_ahead(self) -> bool:
        return True

    def layout(self, picture: Picture, detail: Detail) -> Layout:
        across = math.isqrt(self.mm_tokens_per_image)
        text = f"\n\n{self.placeholder}{self.token * across**2}{self.borders[0]}\n\n"
        side = self.vision_config.image_size // across
        return self.one_tile(picture, text, (across, across), side)

    def load(self, towers: "Towers") -> Encoder:
        from torch import Tensor
        from transformers.models.gemma3.modeling_gemma3 import Gemma3MultiModalProjector

        tower = towers.tower("vision_tower.vision_model.", "vision_tower.")
        projector = towers.module(
            lambda: Gemma3MultiModalProjector(towers.config), "multi_modal_projector."
        )
        towers.report(tower.encoder.layers)

        def encode(tile: Tile) -> Embeddings:
            pixels = towers.pixels(tile, self.preprocessing).movedim(-1, 0)
            rows: Tensor = projector(tower(pixels[None]).last_hidden_state)[0]
            return rows.cpu().numpy()

        return encode

    def footprint(self) -> tuple[int, int]:
        tower = self.vision_config
        return tower.weights(mlp_matrices=2), tower.activations(tower.patches**2)
