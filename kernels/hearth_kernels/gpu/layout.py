"""Turns spans into the integers that kernels read, and checks them: a kernel would not notice."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from hearth_kernels.ops import BLOCK_TOKENS, MAX_ROWS, KvCache, Span

SHORT_SPAN = 16
"""The most tokens of a span that is taken for decoding, with its draft."""

Integers = NDArray[np.int32]


class Part(NamedTuple):
    start: int
    shape: tuple[int, ...]

    def of(self, integers: Tensor) -> Tensor:
        return integers[self.start : self.start + math.prod(self.shape)].view(self.shape)


def tile_queries(shape: KvCache, heads: int, *, short: bool) -> int:
    """As many as the registers hold, and at least all that share one token's keys."""
    usual = 16 if short else 64 if shape.head_size <= 256 else 32
    return max(usual, 1 << (heads // shape.kv_heads - 1).bit_length())


def first_block(span: Span, window: int | None) -> int:
    """Those before it may have been released."""
    return max(0, span.position + 1 - window) // BLOCK_TOKENS if window else 0


class Layout:
    """Each method adds parts to one array. The lists of blocks, whose lengths vary, come last."""

    def __init__(self, spans: Sequence[Span], padded: int | None) -> None:
        for span in spans:
            if span.position < 0 or not span.tokens or not 0 <= span.outputs <= len(span.tokens):
                raise ValueError("A span's position, length or number of outputs is out of range.")
        self._spans, self._padded = spans, padded
        self._lengths = [len(span.tokens) for span in spans]
        *self._firsts, rows = itertools.accumulate(self._lengths, initial=0)
        if rows > MAX_ROWS:
            raise ValueError("The batch has more rows than the buffers.")
        self.rows, self.blocks_start = padded or rows, 0
        shifts = [span.position - first for span, first in zip(spans, self._firsts, strict=True)]
        self._positions = np.arange(rows) + np.repeat(shifts, self._lengths)
        self._parts: list[Integers] = []
        self._blocks: list[Integers] = []
        self._listed = 0

    def integers(self) -> Integers:
        return np.concatenate([*self._parts, *self._blocks])

    def positions(self) -> Part:
        return self._add(self._positions)

    def places(self) -> Part:
        places = self._positions[:, None].repeat(3, axis=1)
        for span, first in zip(self._spans, self._firsts, strict=True):
            if span.places is not None:
                places[first : first + len(span.tokens)] = span.places
        return self._add(places)

    def reach(self) -> Part:
        reach = self._positions.copy()
        for span, first in zip(self._spans, self._firsts, strict=True):
            for start, stop in span.together:
                if not 0 <= start < stop <= len(span.tokens):
                    raise ValueError("A span's tokens that see each other reach outside it.")
                reach[first + start : first + stop] = span.position + stop - 1
        return self._add(reach)

    def is_long(self) -> Part:
        return self._add(np.repeat([int(span.is_long) for span in self._spans], self._lengths))

    def selected(self) -> Part:
        ends = zip(self._spans, itertools.accumulate(self._lengths), strict=True)
        return self._add([row for span, end in ends for row in range(end - span.outputs, end)])

    def paging(
        self, cache: int, shape: KvCache, heads: int, pool: int
    ) -> tuple[Part, list[int], dict[bool, tuple[Part, Part]]]:
        """What `Paging` holds, with the rows and the table of the short and of the long tiles."""
        used, starts, before = list[int](), [], self._listed
        for span in self._spans:
            first = first_block(span, shape.window)
            needed = -(-(span.position + len(span.tokens)) // BLOCK_TOKENS)
            if needed > len(span.blocks[cache]):
                raise ValueError("A span reaches past its blocks.")
            starts.append(before + len(used) - first)
            used.extend(span.blocks[cache][first:needed])
        blocks = self._list(used, pool)
        block, slot = np.divmod(self._positions, BLOCK_TOKENS)
        block += np.repeat(starts, self._lengths) - before
        slots = self._add(blocks[block] * BLOCK_TOKENS + slot, padding=-1)

        kinds = {}
        for short in {length <= SHORT_SPAN for length in self._lengths}:
            step = tile_queries(shape, heads, short=short) // (heads // shape.kv_heads)
            rows, tiles = list[int](), []
            for span, first, start in zip(self._spans, self._firsts, starts, strict=True):
                if ((count := len(span.tokens)) <= SHORT_SPAN) == short:
                    tiles += [
                        (len(rows) + at, min(step, count - at), span.position + at, start)
                        for at in range(0, count, step)
                    ]
                    rows += range(first, first + count)
            kinds[short] = self._add(rows, padding=-1), self._add(tiles)
        return slots, starts, kinds

    def recurrence(self, pool: int) -> tuple[Part, Part]:
        """What `Recurrence` holds."""
        spans, saves = [], list[tuple[int, int]]()
        for span, first in zip(self._spans, self._firsts, strict=True):
            if span.state is None:
                raise ValueError("A recurrent layer needs each span's state.")
            source = span.state.source
            if source is not None and not 0 <= source < pool:
                raise ValueError("A span names a block outside the cache.")
            spans.append((first, len(span.tokens), -1 if source is None else source))
            # Rows are saved at the same time, so a block must be left to the last that wants it.
            for block, count in {block: count for count, block in span.state.saves}.items():
                if not 0 < count <= len(span.tokens):
                    raise ValueError("A span saves its state at a token out of range.")
                saves.append((first + count - 1, block))
        saves.sort()
        bounds = np.searchsorted([row for row, _ in saves], np.arange(len(self._positions) + 1))
        bounds += self._listed
        self._list([block for _, block in saves], pool)
        owners = np.arange(len(spans)).repeat(self._lengths)
        return self._add(spans), self._add(np.stack([owners, bounds[:-1], bounds[1:]], axis=1))

    def _add(self, values: ArrayLike, padding: int = 0) -> Part:
        """Every part begins at a multiple of 16 bytes, or Triton would compile for each."""
        given = np.asarray(values, np.int32)
        part = Part(self.blocks_start, (self._padded or len(given), *given.shape[1:]))
        integers = np.full(-(-math.prod(part.shape) // 4) * 4, padding, np.int32)
        integers[: given.size] = given.ravel()
        self._parts.append(integers)
        self.blocks_start += len(integers)
        return part

    def _list(self, blocks: Sequence[int], pool: int) -> Integers:
        listed = np.array(blocks, np.int32)
        if blocks and not 0 <= listed.min() <= listed.max() < pool:
            raise ValueError("A span names a block outside the cache.")
        self._blocks.append(listed)
        self._listed += len(listed)
        return listed
