"""BERT's layers with weights of seven bits, for the small models that embed and rerank."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from hearth_kernels import _native
from hearth_kernels.cpu.memory import GROUP
from hearth_kernels.cpu.quantize import balance, pack_int8

_HEAD_UNIT = 32
_LARGEST = 63


@dataclass(frozen=True)
class BertLayer:
    qkv: Sequence[nn.Linear]
    attended: nn.Linear
    after_attention: nn.LayerNorm
    up: nn.Linear  # GELU follows it
    down: nn.Linear
    after_down: nn.LayerNorm


def fits(width: int, heads: int, hidden: int) -> bool:
    return width % GROUP == hidden % GROUP == width % (heads * _HEAD_UNIT) == 0


@torch.inference_mode()
def pack(layers: Sequence[BertLayer], heads: int, kernels: str | None = None) -> _native.Encoder:
    """The result holds nothing of `layers`."""
    packed = [
        (
            _matrix(*layer.qkv),
            _matrix(layer.attended),
            _norm(layer.after_attention),
            _matrix(layer.up),
            _matrix(layer.down),
            _norm(layer.after_down),
        )
        for layer in layers
    ]
    chosen = _native.find_kernels(kernels) if kernels else _native.supported_kernels()[0]
    return _native.Encoder(chosen, layers[0].down.out_features, heads, packed)


def _matrix(*parts: nn.Linear) -> "_native._Matrix":
    rows = torch.cat([part.weight for part in parts]).float()
    # A sample of real inputs makes these models' rounding no better.
    factors = balance(torch.ones(rows.shape[1]), rows.square().sum(0))
    weights, row_scale = pack_int8(rows * factors, _LARGEST)
    bias = torch.cat([part.bias for part in parts])
    codes = weights.flatten().numpy()
    return _native.Format.INT7, codes, _floats(1 / factors), _floats(row_scale), _floats(bias)


def _norm(norm: nn.LayerNorm) -> "_native._Norm":
    return _floats(norm.weight), _floats(norm.bias), norm.eps


def _floats(values: Tensor) -> NDArray[np.float32]:
    return values.detach().float().numpy().copy()
