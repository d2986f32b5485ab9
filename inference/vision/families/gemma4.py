"""Gemma 4: an image keeps its shape, and is scaled up or down to fill a budget of tokens."""

import math
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, PositiveInt

from hearth_kernels.ops import MAX_ROWS, Embeddings
from inference.protocol import Detail
from inference.request import Tile
from inference.vision.family import Encoder, Layout, Tower, Vision
from inference.vision.picture import Picture
from inference.vision.preprocessing import Preprocessing

if TYPE_CHECKING:
    from torch import Tensor

    from inference.vision.towers import Towers

_BUDGETS = (70, 140, 280, 560, 1120)  # those that it was trained with


class Pooling(BaseModel):
    patch_size: PositiveInt
    pooling_kernel_size: PositiveInt  # a square of patches with this side becomes one token

    @property
    def token_side(self) -> int:
        return self.patch_size * self.pooling_kernel_size


class PooledTower(Tower, Pooling):
    pass


class Embedder(Pooling):
    mm_embed_dim: PositiveInt


class Gemma4Preprocessing(Preprocessing):
    do_normalize: bool = False
    max_soft_tokens: PositiveInt = 280


class _Budgeted(Vision):
    placeholder = token = "<|image|>"
    borders = ("<|image>", "<image|>")

    vision_config: Pooling
    text_config: dict[str, Any]
    preprocessing: Gemma4Preprocessing

    @property
    def sees_ahead(self) -> bool:
        return self.text_config.get("use_bidirectional_attention") == "vision"

    def layout(self, picture: Picture, detail: Detail) -> Layout:
        side, budget = self.vision_config.token_side, self._budget(detail)
        scale = math.sqrt(budget * side**2 / math.prod(picture.size))
        columns, rows = (
            min(max(math.floor(scale * edge / side), 1), budget) for edge in picture.size
        )
        text = f"{self.borders[0]}{self.token * (columns * rows)}{self.borders[1]}"
        return self.one_tile(picture, text, (columns, rows), side)

    def _budget(self, detail: Detail) -> int:
        """Tokens that see each other must fit one step."""
        most = max(each for each in _BUDGETS if each <= MAX_ROWS or not self.sees_ahead)
        usual = min(self.preprocessing.max_soft_tokens, most)
        return {"low": _BUDGETS[0], "auto": usual, "high": most}[detail]

    def _patches(self, towers: "Towers", tile: Tile, side: int) -> tuple["Tensor", "Tensor"]:
        """A batch of one image: its squares in reading order, and the column and row of each."""
        import torch

        from inference.vision.towers import squares

        patches = squares(towers.pixels(tile, self.preprocessing), side)
        places = torch.cartesian_prod(*map(torch.arange, patches.shape[:2])).flip(1)
        return patches.flatten(2).flatten(0, 1)[None], places.to(towers.device)[None]


class Gemma4(_Budgeted):
    stored_under = "vision_tower."

    vision_config: PooledTower

    def load(self, towers: "Towers") -> Encoder:
        from transformers.models.gemma4.modeling_gemma4 import Gemma4MultimodalEmbedder

        configs = towers.config.vision_config, towers.config.text_config
        tower = towers.tower("vision_tower.")
        projector = towers.module(lambda: Gemma4MultimodalEmbedder(*configs), "embed_vision.")
        towers.report(tower.encoder.layers)

        def encode(tile: Tile) -> Embeddings:
            patches = self._patches(towers, tile, self.vision_config.patch_size)
            rows: Tensor = projector(tower(*patches).last_hidden_state)
            return rows.cpu().numpy()

        return encode

    def footprint(self) -> tuple[int, int]:
        tower = self.vision_config
        patches = self._budget("high") * tower.pooling_kernel_size**2
        return tower.weights(mlp_matrices=3), tower.activations(patches)


class Gemma4Unified(_Budgeted):
    """It has no tower: each token's pixels are projected straight into the text model."""

    stored_under = "embed_vision."

    vision_config: Embedder

    def load(self, towers: "Towers") -> Encoder:
        from transformers.models.gemma4_unified import modeling_gemma4_unified as modeling

        configs = towers.config.vision_config, towers.config.text_config
        embedder = towers.module(
            lambda: modeling.Gemma4UnifiedVisionEmbedder(*configs),
            "vision_embedder.",
            "embed_vision.",
            unstored="multimodal_embedder.",
        )

        def encode(tile: Tile) -> Embeddings:
            patches = self._patches(towers, tile, self.vision_config.token_side)
            rows: Tensor = embedder(*patches, return_dict=True).pooler_output[0]
            return rows.cpu().numpy()

        return encode

    def footprint(self) -> tuple[int, int]:
        pixels, width = 3 * self.vision_config.token_side**2, self.vision_config.mm_embed_dim
        weights = width * (pixels + self.text_config["hidden_size"])
        return weights, weights + 4 * self._budget("high") * (pixels + width)
