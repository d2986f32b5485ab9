"""A tile of pixels to rows of the decoder's input: SigLIP, a pixel shuffle and a projection."""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from hearth_kernels.ops import Embeddings
from inference.models.checkpoint import Checkpoint
from inference.request import Tile
from inference.vision.config import VisionConfig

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


class VisionEncoder:
    """It reads one tile at a time, so a tile's rows never depend on what else is being read."""

    def __init__(
        self, config: VisionConfig, checkpoint: Checkpoint, width: int, device: str
    ) -> None:
        self._config, self._checkpoint, self._device = config, checkpoint, device
        self._tower = tower = config.vision_config
        hidden, patch = tower.hidden_size, tower.patch_size
        self._patches = self._affine(["embeddings.patch_embedding"], hidden, 3, patch, patch)
        self._positions = self._read(
            {f"{_TOWER}.embeddings.position_embedding.weight": (config.patches**2, hidden)}
        )
        self._layers = [self._layer(index) for index in range(tower.num_hidden_layers)]
        self._final_norm = self._affine(["post_layernorm"], hidden)
        merged = hidden * config.scale_factor**2
        self._projection = self._read(
            {"model.connector.modality_projection.proj.weight": (width, merged)}
        )
        self._mean = torch.tensor(config.preprocessing.image_mean, device=device)
        self._deviation = torch.tensor(config.preprocessing.image_std, device=device)

    def __call__(self, tile: Tile) -> Embeddings:
        pixels = (torch.from_numpy(tile).to(self._device) / 255 - self._mean) / self._deviation
        weight, bias = self._patches
        patches = _squares(pixels, self._tower.patch_size)
        x = F.linear(patches, weight.permute(0, 2, 3, 1).flatten(1), bias) + self._positions
        for layer in self._layers:
            qkv = F.linear(self._normalize(x, layer.attention_norm), *layer.qkv)
            x += F.linear(self._attend(qkv), *layer.out)
            hidden = _gelu(F.linear(self._normalize(x, layer.mlp_norm), *layer.up))
            x += F.linear(hidden, *layer.down)
        grid = self._normalize(x, self._final_norm).unflatten(0, (self._config.patches, -1))
        return F.linear(_squares(grid, self._config.scale_factor), self._projection).cpu().numpy()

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
        return self._checkpoint.weight(parts).read().to(self._device, torch.float32)


def _squares(grid: Tensor, side: int) -> Tensor:
    """[rows, columns, channels] to one vector for each square of `side` cells, in reading order."""
    count = len(grid) // side
    cells = grid[: count * side, : count * side].reshape(count, side, count, side, -1)
    return cells.transpose(1, 2).reshape(count**2, -1)


def _gelu(x: Tensor) -> Tensor:
    """The tanh form, in place and through a sigmoid: PyTorch's own is far slower on a CPU."""
    return x.mul_(x.square().mul_(0.044715 * _GELU_SLOPE).add_(_GELU_SLOPE).mul_(x).sigmoid_())
