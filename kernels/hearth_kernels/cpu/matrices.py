"""Packs one product's matrix a slice at a time, and multiplies a sample by it on the way."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from hearth_kernels import _native
from hearth_kernels.cpu.archive import Writer
from hearth_kernels.cpu.blocks import is_kept, join_blocks, pack_blocks
from hearth_kernels.cpu.memory import GROUP, padded
from hearth_kernels.cpu.products import LAYOUTS, Matrix, Product
from hearth_kernels.cpu.quantize import (
    PANEL,
    ErrorFeedback,
    balance,
    pack_float32,
    pack_int4,
    pack_int8,
    pad_to,
)
from hearth_kernels.ops import Quantization
from hearth_kernels.reference import rms_norm
from hearth_kernels.weights import Quantized, Weight, as_floats

_SLICE_WEIGHTS = 1 << 22  # how many are held as float32 at a time
_MASSIVE = 20
_SINK_TOKENS = 4  # the first tokens have huge activations that say nothing about the others


class Packing(NamedTuple):
    layout: _native.Format
    factors: Tensor  # by which each column is multiplied, and each input divided
    pack: Callable[[Tensor | Quantized], tuple[Tensor, Tensor]]  # rows, to panels and row scales
    join: Callable[[Iterable[NDArray[np.uint8]]], Iterable[NDArray[np.uint8]]] = iter  # slices


class Slices:
    """A product's rows in packed order, in whole groups of outputs.

    A gated product has each 16 gate rows just before their 16 up rows. The padding repeats a row.
    """

    def __init__(self, product: Product, most_weights: int) -> None:
        """About `most_weights` are read at a time. A smaller matrix is read only once."""
        self._weight, self._outputs = product.linear.weight, product.outputs
        self._halves = 2 if product.activation else 1
        across = self._halves * product.inputs
        self._step = padded(max(_SLICE_WEIGHTS // across, 1))
        stretch = padded(max(most_weights // across, 1), self._step)
        # Stacked tensors are read apart, so that each keeps its own type.
        seams = [seam % self._outputs for seam in self._weight.seams]
        around = {cut for seam in seams for cut in (seam // GROUP * GROUP, padded(seam))}
        cuts = {*range(0, self._outputs, stretch), *around}
        self._cuts = [*sorted(cut for cut in cuts if cut < self._outputs), self._outputs]
        self._whole = self._weight.stored() if len(self._cuts) == 2 else None

    def sample(self) -> Tensor | Quantized:
        """Some rows as they are stored."""
        return self._weight.rows(0, 1).stored() if self._whole is None else self._whole

    def __iter__(self) -> Iterator[Tensor | Quantized]:
        for start, stop in pairwise(self._cuts):
            count = stop - start
            stored = self._read(start, count) if self._whole is None else self._whole
            for first in range(0, count, self._step):
                yield stored[self._order(first, min(first + self._step, count), count).tolist()]
            del stored

    def in_order(self, values: Tensor) -> Tensor:
        """From a value for each row of the matrix, to one for each packed row: zero for padding."""
        is_real = torch.arange(padded(self._outputs)) < self._outputs
        is_real = is_real.view(-1, 1, PANEL // 2).expand(-1, self._halves, -1).flatten()
        return values[self._order(0, self._outputs, self._outputs)] * is_real

    def _order(self, start: int, stop: int, half: int) -> Tensor:
        rows = torch.arange(start, padded(stop)).clamp_max(stop - 1).view(-1, 1, PANEL // 2)
        return (rows + half * torch.arange(self._halves)[:, None]).flatten()

    def _read(self, start: int, count: int) -> Tensor | Quantized:
        firsts = [start + half * self._outputs for half in range(self._halves)]
        return Weight.stacked([self._weight.rows(each, each + count) for each in firsts]).stored()


class MatrixPacker:
    def __init__(
        self,
        quantization: Quantization,
        writer: Writer,
        kernels: _native.Kernels,
        pool: _native.Pool,
        most_weights: int,
    ) -> None:
        self._quantization, self._writer = quantization, writer
        self._kernels, self._pool, self._most_weights = kernels, pool, most_weights

    def pack(self, x: Tensor, product: Product, advance: Callable[[float], None]) -> Tensor:
        """Returns the product as the kernels compute it, so later ones are fitted to real inputs.

        `advance` is told the share of the matrix that each slice was.
        """
        linear, name, inputs = product.linear, product.name, padded(product.inputs)
        slices, rows = Slices(product, self._most_weights), linear.weight.shape[0]
        norm_weight = product.norm.weight.read().float() if product.norm else torch.ones(1)
        normed = rms_norm(x, norm_weight, product.norm.epsilon) if product.norm else x
        packing = self._choose(normed, product, slices)
        column_scale = pad_to((norm_weight / packing.factors)[None], 1, inputs)[0].numpy()
        row_scale = slices.in_order(torch.ones(rows)).numpy()
        bias = slices.in_order(linear.bias.read().float()).numpy() if linear.bias else None
        source = pad_to(x, len(x), inputs).contiguous().numpy()
        result = np.empty((len(x), padded(product.outputs)), np.float32)

        def panels() -> Iterator[NDArray[np.uint8]]:
            done, halves = 0, rows // product.outputs
            for stored in slices:
                packed, scales = (each.flatten().numpy() for each in packing.pack(stored))
                own = slice(done, done := done + len(scales))
                row_scale[own] *= scales
                own_bias = None if bias is None else bias[own]
                matrix = Matrix(packing.layout, packed, column_scale, row_scale[own], own_bias)
                outputs = result[:, own.start // halves : own.stop // halves]
                outputs[:] = self._multiply(product, matrix, source, outputs.shape[1])
                advance(len(scales) / len(row_scale))
                yield packed

        self._writer.add(f"{name}:layout", [np.array([packing.layout.value], np.int32)])
        self._writer.add(f"{name}:columns", [column_scale])
        self._writer.add(f"{name}:panels", packing.join(panels()))
        self._writer.add(f"{name}:rows", [row_scale])
        if bias is not None:
            self._writer.add(f"{name}:bias", [bias])
        return torch.from_numpy(result)[:, : product.outputs]

    def _choose(self, x: Tensor, product: Product, slices: Slices) -> Packing:
        quantization = "none" if product.linear.exact else self._quantization
        if quantization != "none" and is_kept(slices.sample()):
            ones = torch.ones(product.inputs)
            return Packing(_native.Format.BLOCKS, ones, pack_blocks, join_blocks)
        if quantization == "int4" and (product.linear.sensitive or _has_massive_rows(x)):
            quantization = "int8"
        factors, inputs = torch.ones(product.inputs), padded(product.inputs)
        if quantization != "none":
            energy = torch.zeros(product.inputs)
            for stored in slices:
                energy += as_floats(stored).float().square_().sum(0)
            factors = balance(x[_SINK_TOKENS:].square().sum(0), energy)

        pack: Callable[[Tensor], tuple[Tensor, Tensor]]
        pack = pack_float32 if quantization == "none" else pack_int8
        if quantization == "int4":
            feedback = ErrorFeedback(pad_to(x / factors, len(x), inputs))
            pack = partial(pack_int4, feedback=feedback, kernels=self._kernels, pool=self._pool)

        def scale_and_pack(stored: Tensor | Quantized) -> tuple[Tensor, Tensor]:
            rows = as_floats(stored).float().mul_(factors)  # each slice is a copy
            return pack(rows if inputs == product.inputs else pad_to(rows, len(rows), inputs))

        return Packing(LAYOUTS[quantization], factors, scale_and_pack)

    def _multiply(
        self, product: Product, matrix: Matrix, source: NDArray[np.float32], outputs: int
    ) -> NDArray[np.float32]:
        output = np.empty((len(source), outputs), np.float32)
        if len(source):
            program = _native.Program(self._kernels, self._pool, len(source))
            product.add_to(program, matrix, False, source, None, output)
            program.run([(0, len(source), 0, [], None, None, [], False)])
        return output


def _has_massive_rows(x: Tensor) -> bool:
    """A few matrices build the huge activations that attention rests on. Four bits spoil them."""
    norms = x.norm(dim=1)
    return bool(norms.max() > _MASSIVE * norms.median())
