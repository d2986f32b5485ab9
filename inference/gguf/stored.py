"""One tensor of a GGUF file, read as far as asked."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from hearth_kernels.weights import Quantized, Weight, as_floats
from inference.gguf.index import Entry
from inference.options import ModelError

if TYPE_CHECKING:
    import torch
    from torch import Tensor

Order = NDArray[np.intp]
"""For each row or column as transformers has it, its place in the file."""


@dataclass(frozen=True)
class Stored:
    name: str
    entry: Entry
    path: Path

    @property
    def shape(self) -> tuple[int, ...]:
        return self.entry.shape

    def reshaped(self, *shape: int) -> "Stored":
        assert math.prod(shape) == math.prod(self.shape)
        return replace(self, entry=self.entry._replace(shape=shape))

    def rows(self, start: int, stop: int) -> "Stored":
        if not 0 <= start < stop <= self.shape[0]:
            raise ValueError(f"{self.name} has a shape that does not fit the others")
        entry, step = self.entry, self.entry.size // self.shape[0]
        offset, size = entry.offset + start * step, (stop - start) * step
        shape = (stop - start, *self.shape[1:])
        return replace(self, entry=entry._replace(shape=shape, offset=offset, size=size))

    def expert(self, index: int) -> "Stored":
        return self.rows(index, index + 1).reshaped(*self.shape[1:])

    def weight(self, name: str, rows: Order | None = None, columns: Order | None = None) -> Weight:
        for order, size in ((rows, self.shape[0]), (columns, self.shape[-1])):
            if order is not None and len(order) != size:
                raise ValueError(f"{self.name} has a shape that does not fit the others")

        def source(ranges: Sequence[range], device: "torch.device | str") -> "Tensor | Quantized":
            wanted = np.arange(ranges[0].start, ranges[0].stop)
            wanted = wanted if rows is None else rows[wanted]
            if len(self.shape) == 1:
                return as_floats(self._read(np.zeros(1, np.intp), 1))[0, wanted].to(device)
            found = self._read(wanted, self.shape[0])
            if columns is not None:
                found = _reordered(found, columns)
            if isinstance(found, Quantized) and len(self.shape) == 2:
                return found.part(range(len(wanted)), ranges[1]).to(device)
            kept = (slice(each.start, each.stop) for each in ranges[1:])
            return as_floats(found).view(-1, *self.shape[1:])[:, *kept].contiguous().to(device)

        return Weight(name, self.shape, source)

    def _read(self, rows: Order, total: int) -> "Tensor | Quantized":
        from inference.gguf.encodings import decode  # with PyTorch, which a second start is spared

        first, step = int(rows.min()), self.entry.size // total
        count = int(rows.max()) + 1 - first
        try:
            offset = self.entry.offset + first * step
            data = np.fromfile(self.path, np.uint8, count * step, offset=offset)
        except OSError as error:
            raise ModelError(f"Cannot read {self.path.resolve()}: {error.strerror}.") from error
        if len(data) != count * step:
            raise ModelError(f"{self.path.resolve()} has been cut short. Download it again.")
        try:
            return decode(data.reshape(count, step)[rows - first], self.entry.encoding)
        except ValueError as error:
            raise ModelError(
                f"{self.path.resolve()} is damaged: {self.name} holds {error}. Download it again."
            ) from error


def _reordered(matrix: "Tensor | Quantized", columns: Order) -> "Tensor | Quantized":
    """It stays quantized if whole blocks move."""
    if not isinstance(matrix, Quantized) or not matrix.block:
        return as_floats(matrix)[:, columns]
    moved = matrix.groups[columns].reshape(-1, matrix.block)
    if (moved != moved[:, :1]).any():
        return matrix.floats()[:, columns]
    regrouped = matrix.with_factors(lambda factors: factors[:, moved[:, 0]])
    return replace(regrouped, codes=matrix.codes[:, columns])
