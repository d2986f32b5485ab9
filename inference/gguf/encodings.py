"""GGUF's blocks of weights, taken apart into codes and scales without changing any.

The `gguf` library gives only floats. Tests hold the two readings to the same values.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from gguf import GGML_QUANT_SIZES, GGMLQuantizationType, dequantize, quants
from numpy.typing import NDArray
from torch import Tensor

from hearth_kernels.weights import Coding, Quantized

Bytes = NDArray[np.uint8]
_FLOATS = {"F32": torch.float32, "F16": torch.float16, "BF16": torch.bfloat16}
_IQ4_CODES = (np.array(quants.IQ4_NL.kvalues) + 128).astype(np.uint8)


class _Blocks(NamedTuple):
    """Each array has a row for each block."""

    coding: Coding
    codes: Bytes
    zero: int
    scales: NDArray[Any]  # multiples of the first unit, if there are units
    offsets: NDArray[Any] | None = None  # and of the second
    units: NDArray[np.float16] | None = None


def decode(data: Bytes, encoding: str) -> Tensor | Quantized:
    """From the bytes of whole rows. Raises ValueError if a value is not a number."""
    kind, rows = GGMLQuantizationType[encoding], len(data)
    with np.errstate(all="ignore"):
        if encoding in _FLOATS:
            return _finite(torch.from_numpy(data).view(_FLOATS[encoding]))
        if encoding not in _READERS:
            return _finite(torch.from_numpy(dequantize(data, kind)))
        blocks = _READERS[encoding](data.reshape(-1, GGML_QUANT_SIZES[kind][1]))
        scales, units = blocks.scales.astype(np.float32), None
        offsets = None if blocks.offsets is None else blocks.offsets.astype(np.float32)
        if blocks.units is not None:
            scales *= blocks.units[:, :1].astype(np.float32)
            if offsets is not None:
                offsets *= blocks.units[:, 1:].astype(np.float32)
            both = np.broadcast_to(blocks.units[:, None], (*scales.shape, 2))
            units = torch.from_numpy(both.copy().reshape(rows, -1, 2))
    codes, scales = blocks.codes.reshape(rows, -1), scales.reshape(rows, -1)
    return Quantized(
        blocks.coding,
        torch.from_numpy(codes),
        _finite(torch.from_numpy(scales)),
        torch.full(scales.shape, blocks.zero, dtype=torch.uint8),
        np.arange(codes.shape[1]) // (codes.shape[1] // scales.shape[1]),
        None if offsets is None else _finite(torch.from_numpy(offsets.reshape(rows, -1))),
        units,
        kept=True,
    )


def _finite(values: Tensor) -> Tensor:
    if not all(bound.isfinite() for bound in values.aminmax()):
        raise ValueError("values that are not numbers")
    return values


def _halves(data: Bytes) -> NDArray[np.float16]:
    return np.ascontiguousarray(data).view(np.float16)


def _fields(data: Bytes, bits: int, run: int) -> Bytes:
    """Each `run` bytes give their lowest fields of so many bits, then their next, and so on."""
    word = np.dtype(f"u{min(run, 8)}")  # several bytes at a time
    runs = np.ascontiguousarray(data).view(word).reshape(-1, run // word.itemsize)
    mask = np.frombuffer(bytes([(1 << bits) - 1]) * word.itemsize, word)[0]
    fields = np.stack([runs >> shift & mask for shift in range(0, 8, bits)], axis=1)
    return fields.view(np.uint8).reshape(len(data), -1)


def _five_bits(data: Bytes) -> Bytes:
    return _fields(data[:, 4:], 4, 16) | np.unpackbits(data[:, :4], axis=1, bitorder="little") * 16


def _q2_k(data: Bytes) -> _Blocks:
    units = _halves(data[:, 80:]) * np.array([1, -1], np.float16)
    codes = _fields(data[:, 16:80], 2, 32)
    return _Blocks("int4", codes, 0, data[:, :16] & 15, data[:, :16] >> 4, units)


def _q3_k(data: Bytes) -> _Blocks:
    codes = _fields(data[:, 32:96], 2, 32) | _fields(data[:, :32], 1, 32) * 4
    scales = _fields(data[:, 96:104], 4, 8) | _fields(data[:, 104:108], 2, 4) * 16
    return _Blocks(
        "int4",
        codes + 4,
        8,
        scales.view(np.int8) - 32,
        None,
        _halves(data[:, 108:]),
    )


def _q4_k(data: Bytes) -> _Blocks:
    scales, minima = quants.Q4_K.get_scale_min(data[:, 4:16])
    units = _halves(data[:, :4]) * np.array([1, -1], np.float16)
    return _Blocks("int4", _fields(data[:, -128:], 4, 32), 0, scales, minima, units)


def _q5_k(data: Bytes) -> _Blocks:
    low = _q4_k(data)
    return low._replace(coding="int5", codes=low.codes | _fields(data[:, 16:48], 1, 32) * 16)


def _q6_k(data: Bytes) -> _Blocks:
    codes = _fields(data[:, :128], 4, 64) | _fields(data[:, 128:192], 2, 32) * 16
    return _Blocks("int6", codes, 32, data[:, 192:208].view(np.int8), None, _halves(data[:, 208:]))


def _iq4_xs(data: Bytes) -> _Blocks:
    codes = _IQ4_CODES[_fields(data[:, 8:], 4, 16)]
    scales = _fields(data[:, 4:8], 4, 1) | _fields(data[:, 2:4], 2, 1) * 16
    return _Blocks("int8", codes, 128, scales.view(np.int8) - 32, None, _halves(data[:, :2]))


_READERS: dict[str, Callable[[Bytes], _Blocks]] = {
    "Q4_0": lambda b: _Blocks("int4", _fields(b[:, 2:], 4, 16), 8, _halves(b[:, :2])),
    "Q4_1": lambda b: _Blocks(
        "int4", _fields(b[:, 4:], 4, 16), 0, _halves(b[:, :2]), _halves(b[:, 2:4])
    ),
    "Q5_0": lambda b: _Blocks("int5", _five_bits(b[:, 2:]), 16, _halves(b[:, :2])),
    "Q5_1": lambda b: _Blocks(
        "int5", _five_bits(b[:, 4:]), 0, _halves(b[:, :2]), _halves(b[:, 2:4])
    ),
    "Q8_0": lambda b: _Blocks("int8", b[:, 2:] ^ np.uint8(128), 128, _halves(b[:, :2])),
    "Q2_K": _q2_k,
    "Q3_K": _q3_k,
    "Q4_K": _q4_k,
    "Q5_K": _q5_k,
    "Q6_K": _q6_k,
    "IQ4_NL": lambda b: _Blocks(
        "int8", _IQ4_CODES[_fields(b[:, 2:], 4, 16)], 128, _halves(b[:, :2])
    ),
    "IQ4_XS": _iq4_xs,
    "MXFP4": lambda b: _Blocks(
        "fp4", _fields(b[:, 1:], 4, 16), 0, 2 * quants.MXFP4.e8m0_to_fp32_half(b[:, :1])
    ),
}
