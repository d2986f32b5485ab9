"""SmolVLM's encoder: SigLIP, a pixel shuffle and a projection.

It describes images for every text-only model, so it does without transformers' memory and start.
"""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from hearth_kernels.ops import Embeddings
from inference.request import Tile
from inference.vision.family import SiglipTower
from inference.vision.preprocessing import Preprocessing
from inference.vision.towers import Towers, squares

_TOWER = "model.vision_model"
_GELU_SLOPE = 2 * math.sqrt(2 / math.pi)

Affine = tuple[Tensor, Tensor]  # weight and bias


@dataclass(frozen=True)
class VisionLayer:
    attention_norm: Affine
    qkv: Affine
    out: Affine
    mlp_norm: Affine
    up: Affine
    down: Affine


class SiglipEncoder:
    """It reads one tile at a time, so a tile's rows never depend on what else is being read."""

    def __init__(
        self, tower: SiglipTower, scale_factor: int, preprocessing: Preprocessing, towers: Towers
    ) -> None:
        self._tower, self._scale_factor = tower, scale_factor
        self._preprocessing, self._towers = preprocessing, towers
        hidden, patch = tower.hidden_size, tower.patch_size
        self._patches = self._affine(["embeddings.patch_embedding"], hidden, 3, patch, patch)
        self._positions = self._read(
            {f"{_TOWER}.embeddings.position_embedding.weight": (tower.patches**2, hidden)}
        )
        self._layers = [self._layer(index) for index in range(tower.layers)]
        self._final_norm = self._affine(["post_layernorm"], hidden)
        merged = hidden * scale_factor**2
        self._projection = self._read(
            {"model.connector.modality_projection.proj.weight": (towers.model.hidden_size, merged)}
        )

    def __call__(self, tile: Tile) -> Embeddings:
        pixels = self._towers.pixels(tile, self._preprocessing)
        weight, bias = self._patches
        patches = _squares(pixels, self._tower.patch_size)
        x = F.linear(patches, weight.permute(0, 2, 3, 1).flatten(1), bias) + self._positions
        for done, layer in enumerate(self._layers):
            self._towers.on_layer(done / len(self._layers))
            qkv = F.linear(self._normalize(x, layer.attention_norm), *layer.qkv)
            x += F.linear(self._attend(qkv), *layer.out)
            hidden = _gelu(F.linear(self._normalize(x, layer.mlp_norm), *layer.up))
            x += F.linear(hidden, *layer.down)
        grid = self._normalize(x, self._final_norm).unflatten(0, (self._tower.patches, -1))
        return F.linear(_squares(grid, self._scale_factor), self._projection).cpu().numpy()

    def _attend(self, qkv: Tensor) -> Tensor:
        heads = qkv.view(1, len(qkv), 3, self._tower.num_attention_heads, -1)
        queries, keys, values = heads.permute(2, 0, 3, 1, 4)
        return F.scaled_dot_product_attention(queries, keys, values)[0].transpose(0, 1).flatten(1)

    def _normalize(self, x: Tensor, norm: Affine) -> Tensor:
        return F.layer_norm(x, x.shape[-1:], *norm, self._tower.layer_norm_eps)

    def _layer(self, index: int) -> VisionLayer:
        hidden, wide = self._tower.hidden_size, self._tower.intermediate_size
        name = f"encoder.layers.{index}"
        return VisionLayer(
            attention_norm=self._affine([f"{name}.layer_norm1"], hidden),
            qkv=self._affine([f"{name}.self_attn.{part}_proj" for part in "qkv"], hidden, hidden),
            out=self._affine([f"{name}.self_attn.out_proj"], hidden, hidden),
            mlp_norm=self._affine([f"{name}.layer_norm2"], hidden),
            up=self._affine([f"{name}.mlp.fc1"], wide, hidden),
            down=self._affine([f"{name}.mlp.fc2"], hidden, wide),
        )

    def _affine(self, names: list[str], *shape: int) -> Affine:
        weight = self._read({f"{_TOWER}.{name}.weight": shape for name in names})
        return weight, self._read({f"{_TOWER}.{name}.bias": shape[:1] for name in names})

    def _read(self, parts: dict[str, tuple[int, ...]]) -> Tensor:
        return self._towers.checkpoint.weight(parts).read().to(self._towers.device, torch.float32)


def _squares(grid: Tensor, side: int) -> Tensor:
    """[rows, columns, channels] to one vector for each square of `side` cells, in reading order."""
    whole = len(grid) // side * side
    return squares(grid[:whole, :whole], side).flatten(2).flatten(0, 1)


def _gelu(x: Tensor) -> Tensor:
    """The tanh form, in place and through a sigmoid: PyTorch's own is far slower on a CPU."""
    return x.mul_(x.square().mul_(0.044715 * _GELU_SLOPE).add_(_GELU_SLOPE).mul_(x).sigmoid_())
