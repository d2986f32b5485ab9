"""Weights as a model describes them: named, shaped, and read only when and as far as asked."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import torch
    from torch import Tensor

Coding = Literal["int4", "int5", "int6", "int8", "fp4", "fp8"]
FP4_LEVELS = (0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6)
_INTEGERS: tuple[Coding, ...] = ("int4", "int5", "int6", "int8")
_SLICE_WEIGHTS = 1 << 22  # how many are widened at a time


@dataclass(frozen=True)
class Quantized:
    """A matrix whose entries are `(code - zero) * scale + offset`, by the column's group."""

    coding: Coding
    codes: "Tensor"  # uint8 [outputs, inputs]: unsigned integers, or the bits of E2M1 or E4M3
    scales: "Tensor"  # float32 [outputs, groups]
    zeros: "Tensor"  # uint8 [outputs, groups]
    groups: NDArray[np.int64]  # [inputs]
    offsets: "Tensor | None" = None  # float32 [outputs, groups]
    # float16 [outputs, groups, 2]: where scales and offsets are small whole multiples, of what.
    units: "Tensor | None" = None
    kept: bool = False  # the CPU multiplies by these codes, and does not round them again

    @property
    def block(self) -> int | None:
        """How many columns a group has, if the groups are equal runs of 16 or 32."""
        columns = np.arange(len(self.groups))
        return next(
            (size for size in (32, 16) if np.array_equal(self.groups, columns // size)), None
        )

    def floats(self) -> "Tensor":
        import torch

        codes = self.codes.view(torch.float8_e4m3fn) if self.coding == "fp8" else self.codes
        if self.coding == "fp4":
            codes = torch.tensor(FP4_LEVELS, device=codes.device)[codes.int()]
        matrix = codes.to(torch.float32, memory_format=torch.contiguous_format)
        groups = torch.tensor(self.groups, device=codes.device)
        step = max(1, _SLICE_WEIGHTS // len(groups))
        for rows, zeros, scales in zip(
            matrix.split(step), self.zeros.split(step), self.scales.split(step), strict=True
        ):
            rows.sub_(zeros.index_select(1, groups)).mul_(scales.index_select(1, groups))
        if self.offsets is not None:
            for rows, offsets in zip(matrix.split(step), self.offsets.split(step), strict=True):
                rows.add_(offsets.index_select(1, groups))
        return matrix

    def __getitem__(self, rows: Sequence[int]) -> "Quantized":
        picked = np.asarray(rows)
        return replace(self.with_factors(lambda each: each[picked]), codes=self.codes[picked])

    def part(self, rows: range, columns: range) -> "Quantized":
        groups = self.groups[columns.start : columns.stop]
        across, kept = slice(rows.start, rows.stop), slice(groups.min(), groups.max() + 1)
        return replace(
            self.with_factors(lambda each: each[across, kept]),
            codes=self.codes[across, columns.start : columns.stop],
            groups=groups - groups.min(),
        )

    def to(self, device: "torch.device | str") -> "Quantized":
        return replace(self.with_factors(lambda each: each.to(device)), codes=self.codes.to(device))

    def with_factors(self, change: Callable[["Tensor"], "Tensor"]) -> "Quantized":
        """With each of the tensors that have an entry for each group changed."""
        return replace(
            self,
            scales=change(self.scales),
            zeros=change(self.zeros),
            offsets=None if self.offsets is None else change(self.offsets),
            units=None if self.units is None else change(self.units),
        )


@dataclass(frozen=True)
class Weight:
    name: str
    shape: tuple[int, ...]
    # From a range for each dimension and a device, to that part in the form it is stored in.
    source: Callable[[Sequence[range], "torch.device | str"], "Tensor | Quantized"]
    seams: tuple[int, ...] = ()  # the rows at which another stored tensor begins

    def stored(self, device: "torch.device | str" = "cpu") -> "Tensor | Quantized":
        return self.source([range(size) for size in self.shape], device)

    def read(self) -> "Tensor":
        """In floating point, on the host."""
        return as_floats(self.stored())

    def rows(self, start: int, stop: int) -> "Weight":
        return self._narrow(0, start, stop)

    def columns(self, start: int, stop: int) -> "Weight":
        return self._narrow(1, start, stop)

    def picked(self, label: str, rows: Sequence[int]) -> "Weight":
        """These rows, in this order."""

        def source(ranges: Sequence[range], device: "torch.device | str") -> "Tensor | Quantized":
            wanted = rows[ranges[0].start : ranges[0].stop]
            first = min(wanted)
            stretch = self.source([range(first, max(wanted) + 1), *ranges[1:]], device)
            return stretch[[row - first for row in wanted]]

        return Weight(f"{self.name}[{label}]", (len(rows), *self.shape[1:]), source)

    def mapped(self, label: str, change: Callable[["Tensor"], "Tensor"]) -> "Weight":
        """With each entry changed, in float32."""

        def source(ranges: Sequence[range], device: "torch.device | str") -> "Tensor":
            return change(as_floats(self.source(ranges, device)).float())

        return Weight(f"{label}({self.name})", self.shape, source)

    def squeezed(self) -> "Weight":
        """[rows, 1, columns] as a matrix."""

        def source(ranges: Sequence[range], device: "torch.device | str") -> "Tensor":
            return as_floats(self.source([ranges[0], range(1), ranges[1]], device))[:, 0]

        return Weight(self.name, (self.shape[0], self.shape[2]), source)

    @staticmethod
    def constant(value: float, size: int = 1) -> "Weight":
        def source(ranges: Sequence[range], device: "torch.device | str") -> "Tensor":
            import torch

            return torch.full((len(ranges[0]),), float(value), device=device)

        return Weight(f"{size}*{value!r}", (size,), source)

    @staticmethod
    def stacked(parts: Sequence["Weight"]) -> "Weight":
        """One below the other."""
        if len(parts) == 1:
            return parts[0]

        def source(ranges: Sequence[range], device: "torch.device | str") -> "Tensor | Quantized":
            pieces, (start, stop) = [], (ranges[0].start, ranges[0].stop)
            for part in parts:
                if rows := range(max(start, 0), min(stop, part.shape[0])):
                    pieces.append(part.source([rows, *ranges[1:]], device))
                start, stop = start - part.shape[0], stop - part.shape[0]
            return join(pieces)

        shape = (sum(part.shape[0] for part in parts), *parts[0].shape[1:])
        starts = accumulate((part.shape[0] for part in parts), initial=0)
        seams = [at + s for at, part in zip(starts, parts, strict=False) for s in (0, *part.seams)]
        return Weight("+".join(part.name for part in parts), shape, source, tuple(seams[1:]))

    def _narrow(self, axis: int, start: int, stop: int) -> "Weight":
        if not 0 <= start < stop <= self.shape[axis]:
            raise ValueError(f"{self.name} is {list(self.shape)}, with no part {start}:{stop}.")

        def source(ranges: Sequence[range], device: "torch.device | str") -> "Tensor | Quantized":
            moved = range(start + ranges[axis].start, start + ranges[axis].stop)
            return self.source([*ranges[:axis], moved, *ranges[axis + 1 :]], device)

        shape = (*self.shape[:axis], stop - start, *self.shape[axis + 1 :])
        seams = self.seams if axis else tuple(s - start for s in self.seams if start < s < stop)
        return Weight(f"{self.name}[{':,' * axis}{start}:{stop}]", shape, source, seams)


def as_floats(stored: "Tensor | Quantized") -> "Tensor":
    return stored.floats() if isinstance(stored, Quantized) else stored


def join(pieces: Sequence["Tensor | Quantized"]) -> "Tensor | Quantized":
    """One below the other. They stay quantized if one form holds them all exactly."""
    import torch

    if len(pieces) == 1:
        return pieces[0]
    quantized = [piece for piece in pieces if isinstance(piece, Quantized)]
    alike = _in_one_form(quantized) if len(quantized) == len(pieces) else []
    if not alike:
        return torch.cat([as_floats(piece) for piece in pieces])
    units = [piece.units for piece in alike if piece.units is not None]
    offsets = [torch.zeros_like(p.scales) if p.offsets is None else p.offsets for p in alike]
    return Quantized(
        alike[0].coding,
        torch.cat([piece.codes for piece in alike]),
        torch.cat([piece.scales for piece in alike]),
        torch.cat([piece.zeros for piece in alike]),
        alike[0].groups,
        torch.cat(offsets) if any(piece.offsets is not None for piece in alike) else None,
        torch.cat(units) if len(units) == len(alike) else None,
        all(piece.kept for piece in alike),
    )


def _in_one_form(pieces: Sequence[Quantized]) -> list[Quantized]:
    """With the widest of their codings and the smallest of their blocks, or else empty."""
    codings = {piece.coding for piece in pieces}
    if len(codings) > 1 and not codings <= set(_INTEGERS):
        return []
    alike = [replace(piece, coding=max(codings)) for piece in pieces]  # their names are in order
    if all(np.array_equal(piece.groups, alike[0].groups) for piece in alike):
        return alike
    if not all(piece.block for piece in alike):
        return []
    groups = np.arange(len(alike[0].groups)) // 16

    def halved(piece: Quantized) -> Quantized:
        return replace(piece.with_factors(lambda each: each[:, piece.groups[::16]]), groups=groups)

    return list(map(halved, alike))
