"""Qwen3.5: an image keeps about its own size, and each token covers a square of patches."""

import math
from typing import TYPE_CHECKING

from pydantic import BaseModel, PositiveInt

from hearth_kernels.ops import Embeddings
from inference.protocol import Detail
from inference.request import Tile
from inference.vision.family import MOST_TOKENS, Encoder, Layout, Tower, Vision
from inference.vision.picture import Picture
from inference.vision.preprocessing import Preprocessing

if TYPE_CHECKING:
    from inference.vision.towers import Towers


class QwenTower(Tower):
    spatial_merge_size: PositiveInt
    temporal_patch_size: PositiveInt
    out_hidden_size: PositiveInt


class Area(BaseModel):
    """In pixels, despite the names."""

    shortest_edge: PositiveInt = 256 * 256
    longest_edge: PositiveInt = 4096 * 4096


class QwenPreprocessing(Preprocessing):
    size: Area = Area()
    min_pixels: PositiveInt | None = None  # the older names
    max_pixels: PositiveInt | None = None


class Qwen35(Vision):
    placeholder = token = "<|image_pad|>"
    borders = ()  # the template writes them
    stored_under = "visual."
    has_grid_places = True

    vision_config: QwenTower
    preprocessing: QwenPreprocessing

    def layout(self, picture: Picture, detail: Detail) -> Layout:
        side = self.vision_config.patch_size * self.vision_config.spatial_merge_size
        settings, tokens = self.preprocessing, MOST_TOKENS[detail]
        most = min(settings.max_pixels or settings.size.longest_edge, tokens * side**2)
        least = min(settings.min_pixels or settings.size.shortest_edge, most)
        area = math.prod(picture.size)
        columns, rows = (round(edge / side) for edge in picture.size)
        if columns * rows * side**2 > most:
            shrink = math.sqrt(area / most)
            columns, rows = (max(math.floor(edge / shrink / side), 1) for edge in picture.size)
        elif columns * rows * side**2 < least:
            grow = math.sqrt(least / area)
            columns, rows = (math.ceil(edge * grow / side) for edge in picture.size)
        if columns > rows:  # a sliver is at least one token thick, and so may have too many
            columns = min(columns, tokens // rows)
        else:
            rows = min(rows, tokens // columns)
        return self.one_tile(picture, self.token * (columns * rows), (columns, rows), side)

    def load(self, towers: "Towers") -> Encoder:
        import torch

        from inference.vision.towers import squares

        sizes, tower = self.vision_config, towers.tower("visual.")
        towers.report(tower.blocks)

        def encode(tile: Tile) -> Embeddings:
            patches = squares(towers.pixels(tile, self.preprocessing), sizes.patch_size)
            by_token = squares(patches, sizes.spatial_merge_size).flatten(0, 3).movedim(-1, 1)
            frames = by_token[:, :, None].expand(-1, -1, sizes.temporal_patch_size, -1, -1)
            grid = torch.tensor([[1, *patches.shape[:2]]], device=towers.device)
            rows: torch.Tensor = tower(frames.flatten(1), grid).pooler_output
            return rows.cpu().numpy()

        return encode

    def footprint(self) -> tuple[int, int]:
        tower = self.vision_config
        merged = tower.hidden_size * tower.spatial_merge_size**2
        patches = MOST_TOKENS["high"] * tower.spatial_merge_size**2
        merger = merged * (merged + tower.out_hidden_size)
        return tower.weights(mlp_matrices=2) + merger, tower.activations(patches)
