"""A step's inputs, written into buffers that stay where they are, so that graphs can read them."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from hearth_kernels.gpu.device import Gpu
from hearth_kernels.ops import BLOCK_TOKENS, MAX_ROWS, Geometry, Span, given_rows

SHORT_SPAN = 16
"""The most tokens of a span that is taken for decoding, with its draft."""

_BLOCK_ENTRIES = 1 << 20  # of all the sequences in a step
# The buffer has lines of one entry for each row, and then the sequences' blocks.
_POSITIONS, _SLOTS, _SELECTED, _LINES = 0, 1, 2, 13
_TILES = {True: 3, False: 8}  # for short and for long spans: a line of rows, and four of tiles

Integers = NDArray[np.int32]


@dataclass(frozen=True)
class Tiles:
    """The attention of all short spans, or of all long ones."""

    short: bool
    queries: int  # that one tile has room for
    rows: Tensor  # of the batch, or -1
    table: Tensor  # each tile's start in `rows`, tokens (0 if padding), position, start in blocks


@dataclass(frozen=True, eq=False)
class Batch:
    """For one pass. A graph sees what its tensors hold later, but not later spans."""

    spans: Sequence[Span]
    embeddings: Tensor | None
    positions: Tensor
    slots: Tensor  # in the cache, or -1 for padding
    selected: Tensor
    blocks: Tensor  # of one sequence after another
    tiles: Sequence[Tiles]
    frequencies: Tensor
    processors: int

    @cached_property
    def angles(self) -> Tensor:
        return self.positions[:, None] * self.frequencies

    @cached_property
    def rotations(self) -> Tensor:
        return torch.cat([self.angles.cos(), self.angles.sin()], dim=1)


class Inputs:
    """The table of embeddings stays on the host: a step needs only a few of its rows."""

    def __init__(self, geometry: Geometry, table: Tensor | None, gpu: Gpu) -> None:
        self._gpu, self._table = gpu, table
        self._sharing = geometry.heads // geometry.kv_heads
        self._frequencies = torch.tensor(geometry.frequencies, device=gpu.device)
        size = _LINES * MAX_ROWS + _BLOCK_ENTRIES
        self._integers = torch.zeros(size, dtype=torch.int32, device=gpu.device)
        width = 0 if table is None else table.shape[1]
        self._embeddings = torch.zeros(MAX_ROWS, width, device=gpu.device)

    @staticmethod
    def can_pad(spans: Sequence[Span]) -> bool:
        """Whether a graph with enough rows can run these."""
        entries = sum(len(span.blocks) for span in spans)
        return entries <= _BLOCK_ENTRIES and all(len(span.tokens) <= SHORT_SPAN for span in spans)

    def write(self, spans: Sequence[Span], pool: int, padded: int | None = None) -> Batch:
        """With `padded` rows, every tensor's place and shape depend on that number alone."""
        blocks, starts = _blocks_of(spans, pool)
        rows = sum(len(span.tokens) for span in spans)
        if rows > MAX_ROWS:
            raise ValueError("The batch has more rows than the buffers.")
        width = -(-(padded or rows) // 4) * 4  # so that each line is aligned alike
        lines, selected = _place_rows(spans, blocks, starts, width)
        counts = {short: self._place_tiles(spans, starts, lines, short=short) for short in _TILES}
        if padded:
            rows, selected, counts = padded, padded, {True: (padded, padded)}

        data = torch.from_numpy(np.concatenate([lines.ravel(), blocks]))
        integers = self._integers
        if len(data) > len(integers):
            integers = integers.new_empty(len(data))
        integers[: len(data)].copy_(data, non_blocking=True)
        line = integers[: lines.size].view(lines.shape)
        tiles = [
            Tiles(
                short,
                self._tile_queries(short=short),
                line[_TILES[short], :tokens],
                line[_TILES[short] + 1 : _TILES[short] + 5].view(-1, 4)[:count],
            )
            for short, (tokens, count) in counts.items()
            if count
        ]
        return Batch(
            spans,
            self._embed(spans, rows),
            line[_POSITIONS, :rows],
            line[_SLOTS, :rows],
            line[_SELECTED, :selected],
            integers[lines.size :],
            tiles,
            self._frequencies,
            self._gpu.processors,
        )

    def _embed(self, spans: Sequence[Span], rows: int) -> Tensor | None:
        if self._table is None:
            return None
        tokens = [token for span in spans for token in span.tokens]
        if not 0 <= min(tokens) <= max(tokens) < len(self._table):
            raise IndexError(f"The table of embeddings has only {len(self._table)} rows.")
        found = self._table.index_select(0, torch.tensor(tokens)).float()
        for place, given in given_rows(spans):
            found[place] = torch.from_numpy(given)
        self._embeddings[: len(tokens)].copy_(found, non_blocking=True)
        return self._embeddings[:rows]

    def _tile_queries(self, *, short: bool) -> int:
        return max(16 if short else 64, 1 << (self._sharing - 1).bit_length())

    def _place_tiles(
        self, spans: Sequence[Span], starts: Sequence[int], lines: Integers, *, short: bool
    ) -> tuple[int, int]:
        """Returns the numbers of rows and of tiles."""
        step = self._tile_queries(short=short) // self._sharing
        rows, tiles, row = list[int](), list[int](), 0
        for span, start in zip(spans, starts, strict=False):
            count = len(span.tokens)
            if (count <= SHORT_SPAN) == short:
                for at in range(0, count, step):
                    tiles += (len(rows) + at, min(step, count - at), span.position + at, start)
                rows += range(row, row + count)
            row += count
        first = _TILES[short]
        lines[first] = -1
        lines[first, : len(rows)] = rows
        lines[first + 1 :].reshape(-1)[: len(tiles)] = tiles
        return len(rows), len(tiles) // 4


def _blocks_of(spans: Sequence[Span], pool: int) -> tuple[Integers, list[int]]:
    """The blocks in use, and where each span's begin. A kernel would not notice a wrong one."""
    used = []
    for span in spans:
        if span.position < 0 or not span.tokens or not 0 <= span.outputs <= len(span.tokens):
            raise ValueError("A span's position, length or number of outputs is out of range.")
        needed = -(-(span.position + len(span.tokens)) // BLOCK_TOKENS)
        if needed > len(span.blocks):
            raise ValueError("A span reaches past its blocks.")
        used.append(span.blocks[:needed])
    starts = list(itertools.accumulate(map(len, used), initial=0))
    blocks = np.fromiter(itertools.chain.from_iterable(used), np.int32, starts[-1])
    if not 0 <= blocks.min() <= blocks.max() < pool:
        raise ValueError("A span names a block outside the cache.")
    return blocks, starts


def _place_rows(
    spans: Sequence[Span], blocks: Integers, starts: Sequence[int], width: int
) -> tuple[Integers, int]:
    """The lines, without their tiles, and the number of rows that are selected."""
    positions, firsts, selected = list[int](), list[int](), list[int]()
    for span, start in zip(spans, starts, strict=False):
        positions += range(span.position, span.position + len(span.tokens))
        firsts += [start] * len(span.tokens)
        selected += range(len(positions) - span.outputs, len(positions))
    lines = np.zeros((_LINES, width), np.int32)
    block, slot = np.divmod(np.array(positions, np.int32), BLOCK_TOKENS)
    block += firsts
    lines[_POSITIONS, : len(positions)] = positions
    lines[_SLOTS] = -1
    lines[_SLOTS, : len(positions)] = blocks[block] * BLOCK_TOKENS + slot
    lines[_SELECTED, : len(selected)] = selected
    return lines, len(selected)
