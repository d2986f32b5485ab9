"""The layouts of checkpoints that are already quantized: AWQ, GPTQ, FP8, MXFP4 and others.

Each matrix's layout is told by the names of its tensors, as checkpoints leave some unquantized.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import NDArray

from hearth_kernels.weights import Coding, Quantized
from inference.models.config import QuantizationConfig

if TYPE_CHECKING:
    import torch
    from torch import Tensor

MXFP4_GROUP = 32
_AWQ_ORDER = [0, 4, 1, 5, 2, 6, 3, 7]  # where in a word each of eight outputs lies


@dataclass(frozen=True)
class StoredMatrix:
    """The tensors under one name, such as `model.layers.0.mlp.up_proj`."""

    config: QuantizationConfig
    outputs: int
    inputs: int
    shape_of: Callable[[str], tuple[int, ...] | None]  # by the last part of the tensor's name
    read: Callable[[str], "Tensor"]

    @property
    def layout(self) -> Literal["awq", "gptq", "packed", "fp8"] | None:
        if self.shape_of("qweight"):
            return "awq" if self.config.quant_method == "awq" else "gptq"
        if self.shape_of("weight_packed"):
            return "packed"
        return "fp8" if self.shape_of(self._fp8_scales) is not None else None

    def expected_shapes(self) -> dict[str, tuple[int, ...]]:
        outputs, inputs, per_word = self.outputs, self.inputs, 32 // self.config.bits
        groups, words = -(-inputs // self._group_size), -(-outputs // per_word)
        if self.layout == "fp8":
            found = self.shape_of(self._fp8_scales) or ()
            height, width = self._fp8_block
            blocks = (-(-outputs // height), -(-inputs // width))
            is_single = np.prod(found) == 1 == np.prod(blocks)
            return {"weight": (outputs, inputs), self._fp8_scales: found if is_single else blocks}
        if self.layout == "packed":
            shapes: dict[str, tuple[int, ...]] = {
                "weight_packed": (outputs, -(-inputs // per_word)),
                "weight_scale": (outputs, groups),
            }
            optional = {"weight_zero_point": (words, groups), "weight_g_idx": (inputs,)}
        else:
            codes = (inputs, words) if self.layout == "awq" else (-(-inputs // per_word), outputs)
            shapes = {"qweight": codes, "qzeros": (groups, words), "scales": (groups, outputs)}
            optional = {"g_idx": (inputs,)}
        return shapes | {name: shape for name, shape in optional.items() if self.shape_of(name)}

    def load(self, device: "torch.device | str") -> Quantized:
        """The words are unpacked on the device, where that is quickest."""
        import torch

        def read(name: str) -> "Tensor":
            return self.read(name).to(device)

        outputs, inputs, bits = self.outputs, self.inputs, self.config.bits
        if self.layout == "fp8":
            height, width = self._fp8_block
            scales = read(self._fp8_scales).float().reshape(-(-outputs // height), -1)
            scales = scales[:, None].expand(-1, height, -1).flatten(0, 1)[:outputs]
            zeros = torch.zeros_like(scales, dtype=torch.uint8)
            codes = self.read("weight").view(torch.uint8).to(device)
            return Quantized("fp8", codes, scales, zeros, np.arange(inputs) // width)

        if self.layout == "packed":
            codes, scales = _unpack(read("weight_packed"), bits), read("weight_scale")
            zeros = torch.full_like(scales, 1 << (bits - 1), dtype=torch.uint8)
            if self.shape_of("weight_zero_point"):
                zeros = _unpack(read("weight_zero_point").T, bits).T
        elif self.layout == "awq":
            codes, zeros = (
                torch.unflatten(_unpack(read(name), 4), 1, (-1, 8))[..., _AWQ_ORDER].flatten(1).T
                for name in ("qweight", "qzeros")
            )
            scales = read("scales").T
        else:
            codes, scales = _unpack(read("qweight").T, bits), read("scales").T
            zeros = _unpack(read("qzeros"), bits).T
            if self.config.checkpoint_format == "gptq":  # which stores them less one
                zeros = (zeros + 1) & ((1 << bits) - 1)
        coding: Coding = "int4" if bits == 4 else "int8"
        groups = self._groups(scales.shape[1])
        return Quantized(coding, codes[:outputs, :inputs], scales.float(), zeros[:outputs], groups)

    def _groups(self, count: int) -> NDArray[np.int64]:
        """GPTQ can group the columns by their activations rather than by their places."""
        for name in filter(self.shape_of, ("g_idx", "weight_g_idx")):
            groups: NDArray[np.int64] = self.read(name).numpy().astype(np.int64)
            if not 0 <= groups.min() <= groups.max() < count:
                raise ValueError(f"its {name} names groups that do not exist")
            return groups
        return np.arange(self.inputs) // self._group_size

    @property
    def _group_size(self) -> int:
        return self.config.group_size if self.config.group_size > 0 else self.inputs

    @property
    def _fp8_scales(self) -> str:
        """Despite its name, the first is also multiplied by."""
        return "weight_scale" if self.shape_of("weight_scale_inv") is None else "weight_scale_inv"

    @property
    def _fp8_block(self) -> tuple[int, int]:
        """The rows and columns under one scale: a block, a row or the whole matrix."""
        if self.config.weight_block_size:
            return self.config.weight_block_size
        is_single = np.prod(self.shape_of(self._fp8_scales) or ()) == 1
        return (self.outputs if is_single else 1, self.inputs)


def from_mxfp4(blocks: "Tensor", exponents: "Tensor") -> Quantized:
    """[outputs, groups, 16] bytes of two codes each, and each group's power of two, plus 127."""
    import torch

    scales = torch.exp2(exponents.float() - 127)
    if not scales.isfinite().all():
        raise ValueError("some of its scales are not numbers")
    codes = _unpack(blocks, 4)
    groups = np.arange(codes.shape[1]) // MXFP4_GROUP
    return Quantized("fp4", codes, scales, torch.zeros_like(exponents), groups, kept=True)


def _unpack(words: "Tensor", bits: int) -> "Tensor":
    """Each row's words to their fields, lowest first, one to a byte."""
    import torch

    data = words.flatten().contiguous().view(torch.uint8).view(len(words), -1)
    return data if bits == 8 else torch.stack([data & 15, data >> 4], dim=-1).flatten(1)
