"""A step's inputs, written into buffers that stay where they are, so that graphs can read them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from hearth_kernels.gpu.device import Gpu
from hearth_kernels.gpu.layout import SHORT_SPAN, Layout, tile_queries
from hearth_kernels.ops import MAX_ROWS, Attention, Embedding, Geometry, Rope, Span, given_rows
from hearth_kernels.weights import Quantized, as_floats

_INTEGERS = 1 << 21  # most of which are for the blocks of all the sequences in a step
_BLOCK_ENTRIES = _INTEGERS - 256 * MAX_ROWS


@dataclass(frozen=True)
class Tiles:
    """The attention of all short spans, or of all long ones."""

    short: bool
    queries: int  # that one tile has room for
    rows: Tensor  # of the batch, or -1
    table: Tensor  # each tile's start in `rows`, tokens (0 if padding), position, start in blocks


@dataclass(frozen=True)
class Paging:
    """Where a batch lies in one KV cache, for layers with so many query heads."""

    heads: int
    window: int | None
    slots: Tensor = field(compare=False)  # of each row, or -1 for padding
    starts: Sequence[int] = field(compare=False)  # where each span's first block would be listed
    tiles: Sequence[Tiles] = field(compare=False)


@dataclass(frozen=True, eq=False)
class Recurrence:
    """Where a batch's states come from, and go."""

    spans: Tensor  # each one's first row, tokens (0 if padding), and source block or -1
    rows: Tensor  # each one's span, and the start and stop in blocks of where its state is saved


@dataclass(frozen=True, eq=False)
class Batch:
    """For one pass. A graph sees what its tensors hold later, but not later spans."""

    spans: Sequence[Span]
    embeddings: dict[str, Tensor]  # by `embedding_key`
    positions: Tensor
    places: Tensor  # [rows, 3]
    reach: Tensor  # the last position that each row sees, in layers that see ahead
    selected: Tensor
    is_long: Tensor | None  # 0 or 1 for each row, if the model has LongRoPE
    blocks: Tensor  # one list after another
    paging: dict[tuple[int, int], Paging]  # by cache and query heads
    recurrence: Recurrence | None
    frequencies: dict[Rope, tuple[Tensor, Tensor, Tensor]]  # the usual, the long, and their axes
    processors: int
    _derived: dict[object, Tensor] = field(default_factory=dict, init=False)

    def angles(self, rope: Rope) -> Tensor:
        frequencies, long, axes = self.frequencies[rope]
        if rope.long_frequencies and self.is_long is not None:
            frequencies = torch.where(self.is_long[:, None] > 0, long, frequencies)
        places = self.places.index_select(1, axes) if rope.axes else self.positions[:, None]
        return places * frequencies

    def rotations(self, rope: Rope) -> Tensor:
        """The cosines and then the sines, with their factor."""
        if rope not in self._derived:
            angles = self.angles(rope)
            self._derived[rope] = torch.cat([angles.cos(), angles.sin()], dim=1) * rope.factor
        return self._derived[rope]

    def query_factors(self, growth: tuple[float, int]) -> Tensor:
        if growth not in self._derived:
            rate, period = growth
            self._derived[growth] = 1 + rate * (self.positions // period).log1p()
        return self._derived[growth]


def embedding_key(embedding: Embedding) -> str:
    return f"{embedding.table.name} {embedding.factor} {embedding.stand_in}"


class Table:
    """It stays on the host, as it is stored: a step needs only a few of its rows."""

    def __init__(self, embedding: Embedding, device: torch.device) -> None:
        self._embedding, self._stored = embedding, embedding.table.stored()
        self._found = torch.zeros(MAX_ROWS, embedding.table.shape[1], device=device)

    def look_up(self, spans: Sequence[Span], rows: int) -> Tensor:
        stand_in, size = self._embedding.stand_in, self._embedding.table.shape[0]
        tokens, given = [token for span in spans for token in span.tokens], list(given_rows(spans))
        if stand_in is not None:
            for place, run in given:
                tokens[place] = [stand_in] * len(run)
        if not 0 <= min(tokens) <= max(tokens) < size:
            raise IndexError(f"The table of embeddings has only {size} rows.")
        if isinstance(self._stored, Quantized):
            found = as_floats(self._stored[tokens])
        else:
            found = self._stored.index_select(0, torch.tensor(tokens)).float()
        found *= self._embedding.factor
        for place, run in given if stand_in is None else ():
            found[place] = torch.from_numpy(run)
        self._found[: len(tokens)].copy_(found, non_blocking=True)
        return self._found[:rows]


class Inputs:
    def __init__(
        self,
        geometry: Geometry,
        embeddings: Collection[Embedding],
        attentions: Collection[Attention],
        gpu: Gpu,
    ) -> None:
        self._geometry, self._gpu = geometry, gpu
        self._tables = {embedding_key(each): Table(each, gpu.device) for each in embeddings}
        self._users = sorted({(attention.cache, attention.heads) for attention in attentions})
        self._frequencies = {
            rope: (
                torch.tensor(rope.frequencies, device=gpu.device),
                torch.tensor(rope.long_frequencies, device=gpu.device),
                torch.tensor(rope.axes, dtype=torch.long, device=gpu.device),
            )
            for rope in {attention.rope for attention in attentions if attention.rope}
        }
        self._has_long = any(rope.long_frequencies for rope in self._frequencies)
        self._integers = torch.zeros(_INTEGERS, dtype=torch.int32, device=gpu.device)

    def can_pad(self, spans: Sequence[Span]) -> bool:
        """Whether a graph with enough rows can run these."""
        entries = sum(len(span.state.saves) for span in spans if span.state)
        entries += sum(len(span.blocks[cache]) for span in spans for cache, _ in self._users)
        return entries <= _BLOCK_ENTRIES and all(len(span.tokens) <= SHORT_SPAN for span in spans)

    def write(
        self, spans: Sequence[Span], pools: Sequence[int], padded: int | None = None
    ) -> Batch:
        """With `padded` rows, every tensor's place and shape depend on that number alone."""
        layout, caches = Layout(spans, padded), self._geometry.caches
        by_row = [layout.positions(), layout.places(), layout.reach(), layout.selected()]
        is_long = layout.is_long() if self._has_long else None
        pagings = {
            (cache, heads): layout.paging(cache, caches[cache], heads, pools[cache])
            for cache, heads in self._users
        }
        state = self._geometry.state
        recurrence = layout.recurrence(pools[-1]) if state and state.layers else None

        data, integers = torch.from_numpy(layout.integers()), self._integers
        if len(data) > len(integers):
            integers = integers.new_empty(len(data))
        integers[: len(data)].copy_(data, non_blocking=True)

        positions, places, reach, selected = (part.of(integers) for part in by_row)
        paging = {}
        for (cache, heads), (slots, starts, kinds) in pagings.items():
            shape = caches[cache]
            tiles = [
                Tiles(short, tile_queries(shape, heads, short=short), *(p.of(integers) for p in at))
                for short, at in kinds.items()
            ]
            paging[cache, heads] = Paging(heads, shape.window, slots.of(integers), starts, tiles)
        return Batch(
            spans,
            {key: table.look_up(spans, layout.rows) for key, table in self._tables.items()},
            positions,
            places,
            reach,
            selected,
            is_long.of(integers) if is_long else None,
            integers[layout.blocks_start :],
            paging,
            Recurrence(*(part.of(integers) for part in recurrence)) if recurrence else None,
            self._frequencies,
            self._gpu.processors,
        )
