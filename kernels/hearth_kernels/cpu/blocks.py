"""Turns a matrix that came quantized into the panels that csrc/blocks.h describes.

No weight changes. Scales take the smallest form that holds them exactly.
"""

import struct
from collections.abc import Iterable, Iterator
from enum import IntEnum
from typing import Any, TypeGuard

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from hearth_kernels.cpu.memory import GROUP, padded
from hearth_kernels.cpu.quantize import PANEL
from hearth_kernels.weights import FP4_LEVELS, Quantized, as_floats

Bytes = NDArray[np.uint8]
Floats = NDArray[np.float32]

_FORM = struct.Struct("<qBBBBi16b")  # a BlockPanel
_HALF_PANEL = PANEL // 2
_SLAB = 16
_FP4_ZERO = 12  # its levels, doubled, are whole numbers from -12 to 12
_UNIT_COLUMNS = 256


class _Coding(IntEnum):
    INT4, INT5, INT6, INT8, TABLE6, TABLE8 = range(6)


class _Scaling(IntEnum):
    FLOAT32, HALF, MULTIPLE, EXPONENT = range(4)


def is_kept(stored: Tensor | Quantized) -> TypeGuard[Quantized]:
    return isinstance(stored, Quantized) and stored.kept and stored.block is not None


def pack_blocks(rows: Tensor | Quantized) -> tuple[Tensor, Tensor]:
    """Whole panels, to their bytes with the list that describes them, and each row's scale."""
    panels, form = _pack(rows if is_kept(rows) else _round(rows))
    listed = b"".join(_FORM.pack(n * panels.shape[1], *form) for n in range(len(panels) + 1))
    data = np.concatenate([panels.ravel(), np.frombuffer(listed, np.uint8)])
    return torch.from_numpy(data), torch.ones(PANEL * len(panels))


def join_blocks(slices: Iterable[Bytes]) -> Iterator[Bytes]:
    """What `pack_blocks` gave for each slice, as one matrix: all their panels, then one list."""
    lists, start = [], 0
    for data in slices:
        size = _FORM.unpack(data[-_FORM.size :].tobytes())[0]
        lists.append(data[size:].copy().view(np.int64).reshape(-1, _FORM.size // 8))
        lists[-1][:, 0] += start
        start += size
        yield data[:size]
    yield np.concatenate([*(each[:-1] for each in lists), lists[-1][-1:]]).view(np.uint8)


def _pack(matrix: Quantized) -> tuple[Bytes, tuple[int, ...]]:
    """Each panel's bytes, and the fields of their form."""
    block, count = int(matrix.block or 0), len(matrix.codes) // PANEL
    width = padded(matrix.codes.shape[1])
    codes, scales, zeros = (each.numpy() for each in (matrix.codes, matrix.scales, matrix.zeros))
    offsets = None if matrix.offsets is None else matrix.offsets.numpy()
    zero, levels = int(zeros[0, 0]), [0] * 16
    if (zeros != zero).any():
        offsets, zero = (0 if offsets is None else offsets) - zeros * scales, 0

    if matrix.coding == "fp4":
        coding, levels = _Coding.TABLE6, [int(2 * level) + _FP4_ZERO for level in FP4_LEVELS]
        scales, zero = scales / 2, 2 * zero + _FP4_ZERO
        scales[abs(scales) < np.finfo(np.float32).tiny] = 0  # those of blocks that are all zero
    elif matrix.coding == "int8" and len(used := _few_codes(matrix.codes)):
        coding, levels[: len(used)] = _Coding.TABLE8, (used - 128).tolist()
        codes = np.searchsorted(used, np.arange(256)).astype(np.uint8)[codes]
        zero -= 128
    else:
        coding = _Coding[matrix.coding.upper()]

    factors = np.stack([scales] if offsets is None else [scales, offsets], axis=2)
    scaling, stored, units = _store_factors(_widen(factors, width // block), matrix, width)
    parts = [_by_panel(stored), _slabs(_widen(codes, width), coding)]
    data = np.concatenate([part.reshape(count, width // GROUP, -1) for part in parts], axis=2)
    if units is not None:
        parts = [_by_panel(units), data]
        data = np.concatenate([part.reshape(count, units.shape[1], -1) for part in parts], axis=2)
    return data.reshape(count, -1), (coding, scaling, block, offsets is not None, zero, *levels)


def _store_factors(
    factors: Floats, matrix: Quantized, width: int
) -> tuple[_Scaling, NDArray[Any], NDArray[np.float16] | None]:
    """Scales and offsets, [rows, blocks, 1 or 2], in their smallest exact form, and their units."""
    with np.errstate(all="ignore"):
        if matrix.units is not None and matrix.codes.shape[1] % _UNIT_COLUMNS == 0:
            sharing = factors.reshape(len(factors), width // _UNIT_COLUMNS, -1, factors.shape[2])
            units = matrix.units.numpy()[:, :: sharing.shape[2], None, : factors.shape[2]]
            wide = units.astype(np.float32)
            multiples = (sharing / np.where(wide == 0, 1, wide)).astype(np.int8)
            if np.array_equal(multiples * wide, sharing):
                return _Scaling.MULTIPLE, multiples.reshape(factors.shape), units[:, :, 0]
        bits = factors.view(np.uint32)
        if not (bits & np.uint32(0x807FFFFF)).any():
            return _Scaling.EXPONENT, (bits >> 23).astype(np.uint8), None
        if np.array_equal(halves := factors.astype(np.float16), factors):
            return _Scaling.HALF, halves, None
    return _Scaling.FLOAT32, factors, None


def _slabs(codes: Bytes, coding: _Coding) -> Bytes:
    """[rows, inputs] to [panels, slabs, lines, 16 rows, 4 inputs]."""
    words = np.ascontiguousarray(codes).view(np.uint32)
    words = words.reshape(len(codes) // PANEL, 2, _HALF_PANEL, -1, _SLAB // 4)
    lines = np.ascontiguousarray(words.transpose(4, 1, 0, 3, 2))  # [step, half, panel, slab, row]
    fields = lines.reshape(-1, *lines.shape[2:])
    if coding != _Coding.INT8:
        low = lines & 0x0F0F0F0F
        kept = [low[:, 0] | low[:, 1] << 4]
        if extra := {_Coding.INT5: 1, _Coding.INT6: 2}.get(coding):
            high = (fields >> 4 & 0x0F0F0F0F).reshape(extra, -1, *fields.shape[1:])
            shifts = np.arange(0, 8, extra, dtype=np.uint32)[:, None, None, None]
            kept.append(np.bitwise_or.reduce(high << shifts, axis=1))
        fields = np.concatenate(kept)
    return np.ascontiguousarray(fields.transpose(1, 2, 0, 3)).view(np.uint8)


def _by_panel(values: NDArray[Any]) -> Bytes:
    """[rows, blocks, kinds] to the bytes of [panels, blocks, kinds, 32 rows]."""
    panels = values.reshape(-1, PANEL, *values.shape[1:])
    return np.ascontiguousarray(panels.transpose(0, 2, 3, 1)).view(np.uint8)


def _widen(values: NDArray[Any], columns: int) -> NDArray[Any]:
    missing = columns - values.shape[1]
    padding = [(0, missing if axis == 1 else 0) for axis in range(values.ndim)]
    return np.pad(values, padding) if missing else values


def _few_codes(codes: Tensor) -> NDArray[np.intp]:
    """The codes in use if four bits can tell them apart, as IQ4's. Otherwise none."""
    for sample in (codes[0], codes.flatten()):
        if len(used := np.flatnonzero(torch.bincount(sample).numpy())) > 16:
            return used[:0]
    return used


def _round(stored: Tensor | Quantized) -> Quantized:
    """At eight bits, for rows of another type that are stacked with those in blocks."""
    rows = as_floats(stored).float()
    inputs, block = rows.shape[1], 2 * _SLAB
    blocks = torch.nn.functional.pad(rows, (0, -inputs % block)).view(len(rows), -1, block)
    scales = blocks.abs().amax(2).clamp_min(1e-30) / 127
    codes = (blocks / scales[..., None]).round().add(128).to(torch.uint8).flatten(1)
    zeros = torch.full_like(scales, 128, dtype=torch.uint8)
    return Quantized("int8", codes[:, :inputs], scales, zeros, np.arange(inputs) // block)
