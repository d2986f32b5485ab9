"""The contract between a model and a back end.

A model is wiring over `Ops`. It describes its weights and never holds them, so each back end
loads, quantizes and caches them in its own way, and one with a cached copy never imports PyTorch.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from hearth_kernels.weights import Weight

if TYPE_CHECKING:
    from torch import Tensor

BLOCK_TOKENS = 16
MAX_ROWS = 512
"""The most tokens in one batch."""
MAX_HEAD_SIZE = 512
RELEASED = -1
"""In place of a block that a window has left behind."""

Quantization = Literal["none", "int8", "int4"]
Logits = NDArray[np.float32]
Embeddings = NDArray[np.float32]  # [tokens, width]
Exchange = Callable[["Tensor"], None]
"""Reads or changes rows in place, in every step. They are contiguous float32, and may be none."""
Rows = TypeVar("Rows")
"""One vector per token of the batch, in whatever form the back end keeps them."""


@dataclass(frozen=True)
class Embedding:
    table: Weight  # [tokens, width]
    factor: float = 1.0
    # The rows that a span brings replace their tokens' rows, without the factor. A second table
    # has no use for them, and looks up this token in their place.
    stand_in: int | None = None


@dataclass(frozen=True)
class Norm:
    """An RMS norm. A row that is wider than the weight is normalized in runs of its size."""

    weight: Weight
    epsilon: float


@dataclass(frozen=True)
class Linear:
    weight: Weight  # [outputs, inputs]
    bias: Weight | None = None
    sensitive: bool = False  # kept at eight bits or more
    exact: bool = False  # never quantized: it is small, and a close call changes the whole row


@dataclass(frozen=True)
class Activation:
    """How a gate `g` acts on a value `v`: `f(g) * v`, where GELU is the tanh form.

    `clamped` is `g * sigmoid(slope * g) * (v + 1)`, once `g` is at most `limit` and `v` within it.
    """

    kind: Literal["silu", "gelu", "sigmoid", "clamped"] = "silu"
    slope: float = 1.0
    limit: float = 0.0


@dataclass(frozen=True)
class Rope:
    """With n frequencies, dimension i < n of a head turns with i + n, and the rest stay."""

    frequencies: tuple[float, ...]  # radians per position
    factor: float = 1.0  # of the dimensions that turn
    axes: tuple[int, ...] = ()  # for each frequency, the column of `Span.places` that it follows
    long_frequencies: tuple[float, ...] = ()  # LongRoPE's, taken instead where `Span.is_long`


@dataclass(frozen=True)
class Attention:
    cache: int  # in `Geometry.caches`, which has its window and the size of its heads
    layer: int  # within that cache
    heads: int
    scale: float  # of the scores
    rope: Rope | None = None
    query_norm: Norm | None = None  # these act on each head, before RoPE
    key_norm: Norm | None = None
    value_norm: Norm | None = None
    sinks: Weight | None = None  # [heads]: one more score in each softmax, which has no value
    borrows_kv: bool = False  # the input is only queries: an earlier layer stored the rest
    sees_ahead: bool = False  # a token in one of `Span.together` sees to that run's end
    # (rate, period): scores are also multiplied by 1 + rate * ln(1 + position // period).
    growth: tuple[float, int] | None = None


@dataclass(frozen=True)
class DeltaRule:
    """Gated DeltaNet, of the sizes in `Geometry.state`.

    Queries, keys and values pass a causal convolution and SiLU. Queries and keys are then divided
    by `sqrt(sum of squares + 1e-6)`, and queries by `sqrt(key_size)`. Consecutive value heads
    share a key head. For each token and value head, with its gates `b` and `a`:

        S *= exp(-rate * softplus(a + bias));  S += outer(k, sigmoid(b) * (v - k @ S));  q @ S
    """

    layer: int  # within the state
    convolution: Weight  # [channels, taps], the last tap for the token itself
    rates: Weight  # [value heads]
    biases: Weight  # [value heads]


@dataclass(frozen=True)
class Experts:
    """Each token goes through the `active` experts that it scores highest.

    Of equal scores the lowest expert's wins. The experts held here are those from `first` on;
    any others add nothing.
    """

    gate_and_up: tuple[Linear, ...]
    down: tuple[Linear, ...]
    active: int
    normalize: bool  # the softmax is over the chosen experts, not over all
    activation: Activation = Activation()
    scales: Weight | None = None  # [all experts]: of each one's share, after the softmax
    first: int = 0


@dataclass(frozen=True)
class KvCache:
    """The layers that keep keys and values of one shape, for equally long."""

    layers: int
    kv_heads: int
    head_size: int
    window: int | None = None  # how many positions a token sees, with its own

    @property
    def values_per_token(self) -> int:
        return self.layers * 2 * self.kv_heads * self.head_size


@dataclass(frozen=True)
class StateCache:
    """The recurrent layers. One block holds all that they know of a sequence, in float32."""

    layers: int
    key_heads: int
    value_heads: int
    key_size: int
    value_size: int
    taps: int

    @property
    def channels(self) -> int:
        return 2 * self.key_heads * self.key_size + self.value_heads * self.value_size

    @property
    def values_per_block(self) -> int:
        matrices = self.value_heads * self.key_size * self.value_size
        return self.layers * (matrices + (self.taps - 1) * self.channels)


@dataclass(frozen=True)
class Geometry:
    """A pipeline stage has the caches of the whole model, some perhaps with no layers."""

    caches: tuple[KvCache, ...]
    vocab_size: int
    state: StateCache | None = None
    short_tokens: int | None = None  # LongRoPE turns all of a longer sequence in another way

    def is_long(self, tokens: int) -> bool:
        return self.short_tokens is not None and tokens > self.short_tokens

    @property
    def pools(self) -> tuple[KvCache | StateCache, ...]:
        """Each has blocks of its own, numbered from zero."""
        return (*self.caches, self.state) if self.state else self.caches


class RowOps(Protocol[Rows]):
    """The operations that every back end takes just as a model gives them."""

    def embed(self, embedding: Embedding) -> Rows:
        """The batch's tokens, looked up."""

    def norm(self, x: Rows, norm: Norm) -> Rows: ...

    def gate(self, gates: Rows, x: Rows, activation: Activation) -> Rows:
        """`gates` is as wide as `x`, or has one column for all."""

    def add(self, x: Rows, y: Rows) -> Rows: ...

    def scale(self, x: Rows, factor: Weight) -> Rows:
        """`factor` has one entry."""

    def softcap(self, x: Rows, cap: float) -> Rows:
        """`cap * tanh(x / cap)`. Spoils `x`."""

    def columns(self, x: Rows, start: int, stop: int) -> Rows: ...

    def attention(self, qkv: Rows, attention: Attention) -> Rows:
        """Cache every token's key and value, then attend causally. Spoils `qkv`."""

    def delta_rule(self, qkv: Rows, gates: Rows, rule: DeltaRule) -> Rows:
        """`gates` has every value head's `b`, then their `a`. Spoils `qkv`."""

    def select(self, x: Rows) -> Rows:
        """Only the rows whose logits were asked for."""

    def receive(self, width: int, action: Exchange) -> Rows:
        """A row for each token, which `action` fills in."""

    def exchange(self, x: Rows, action: Exchange) -> Rows:
        """`x` as `action` leaves it. Spoils `x`."""


class Ops(RowOps[Rows], Protocol[Rows]):
    """What a model is written in. `fusion.py` turns it into what the fast back ends run."""

    def linear(self, x: Rows, linear: Linear) -> Rows: ...

    def glu(self, x: Rows, activation: Activation) -> Rows:
        """The first half of each row gates the second."""

    def experts(self, x: Rows, scores: Rows, experts: Experts) -> Rows:
        """The weighted sum of `down(glu(gate_and_up(x)))` over each row's experts."""


class Network(Protocol):
    @property
    def name(self) -> str:
        """Tells it from other models on this machine, and is safe in a file name."""

    @property
    def fingerprint(self) -> str:
        """Changes whenever its weights do."""

    @property
    def geometry(self) -> Geometry: ...

    def forward(self, ops: Ops[Rows]) -> Rows:
        """The logits of the selected rows."""

    def typical_tokens(self) -> Sequence[int]:
        """Ordinary text, for finding out which activations run large."""


class StateUse(NamedTuple):
    """No other span of the batch reads or writes a block that this one saves to."""

    source: int | None  # the block with the state before the span; None at position 0
    # After so many of its tokens, in rising order, the state goes to a block, perhaps the source.
    saves: Sequence[tuple[int, int]]


class Span(NamedTuple):
    """Consecutive tokens of one sequence. It may use KV blocks that the same batch fills."""

    tokens: Sequence[int]
    position: int  # of the first
    # For each KV cache, the whole sequence's. One that no token here can see may be `RELEASED`.
    blocks: Sequence[Sequence[int]]
    outputs: int  # how many of the last tokens need logits
    # Rows that stand in for tokens, such as an image's. Each run has its offset in `tokens`.
    embeddings: Sequence[tuple[int, Embeddings]] = ()
    state: StateUse | None = None
    places: NDArray[np.int32] | None = None  # [tokens, 3] for `Rope.axes`; None: the positions
    together: Sequence[tuple[int, int]] = ()  # the start and stop in `tokens` of whole images
    is_long: bool = False  # for LongRoPE. The KV in its blocks was computed with the same value


def opening_span(geometry: Geometry, tokens: Sequence[int], outputs: int = 1) -> Span:
    """The start of a sequence, in the first blocks of every pool."""
    blocks = [range(-(-len(tokens) // BLOCK_TOKENS))] * len(geometry.caches)
    state = StateUse(None, [(len(tokens), 0)]) if geometry.state else None
    return Span(tokens, 0, blocks, outputs, state=state, is_long=geometry.is_long(len(tokens)))


def opening_blocks(geometry: Geometry, tokens: int) -> list[int]:
    """How many of each pool's an opening span of that length uses."""
    return [-(-tokens // BLOCK_TOKENS) if isinstance(p, KvCache) else 1 for p in geometry.pools]


def given_rows(spans: Sequence[Span]) -> Iterator[tuple[slice, Embeddings]]:
    """The embeddings that spans bring, each with its rows of the batch."""
    first = 0
    for span in spans:
        for offset, rows in span.embeddings:
            if not 0 <= offset <= len(span.tokens) - len(rows):
                raise ValueError("A span's embeddings reach outside it.")
            yield slice(first + offset, first + offset + len(rows)), rows
        first += len(span.tokens)


@dataclass(frozen=True)
class Filters:
    """Applied in this order. Tokens that tie at a cut are all kept."""

    temperature: float = 1.0
    top_k: int = 0
    top_p: float = 1.0
    min_p: float = 0.0


class Draw(NamedTuple):
    """How to get a token from one row of logits. Adjustments are made in this order."""

    row: int
    filters: Filters
    key: int
    repeated: tuple[NDArray[np.intp], float] | None = None  # tokens, and their penalty
    offsets: tuple[NDArray[np.intp], Logits] | None = None  # tokens, and what is added to each
    allowed: NDArray[np.int32] | None = None  # a bit for each token
    token: int | None = None  # if it is known, and only its score is wanted
    alternatives: int | None = None  # None for no scores at all


class Drawn(NamedTuple):
    """Logprobs are those of the row as the model gave it."""

    token: int
    logprob: float | None = None
    alternatives: tuple[tuple[int, float], ...] = ()


class DeviceLogits(Protocol):
    """Logits that stay on an accelerator."""

    def __len__(self) -> int: ...

    def __array__(self) -> Logits: ...

    def draw(self, draws: Sequence[Draw]) -> list[Drawn]:
        """Waits for the device once, however many there are."""


class DeviceLostError(BaseException):
    """Only a new process can use the accelerator again, so this must not be caught and survived."""


class Runner(Protocol):
    """A loaded network and its caches. A pool is known by its place in `Geometry.pools`."""

    weight_bytes: int
    block_bytes: tuple[int, ...]  # for each pool

    def run(self, spans: Sequence[Span]) -> Logits | DeviceLogits:
        """[outputs of all spans, vocabulary]. The next call may overwrite the result."""

    def read_block(self, pool: int, block: int) -> memoryview: ...

    def write_block(self, pool: int, block: int, data: memoryview) -> None: ...


class Rates(NamedTuple):
    """What a device sustains, each second. A multiply-add is two operations."""

    bandwidth: float  # bytes
    arithmetic: float  # operations with weights
    attention: float  # operations with keys and values


class Backend(Protocol):
    weight_bits: float
    kv_bits: int

    @property
    def name(self) -> str: ...

    def device_memory(self) -> int | None:
        """Free bytes on an accelerator; None when the host's memory is used."""

    def load(self, network: Network, blocks: Sequence[int]) -> Runner:
        """With so many blocks in each pool."""

    def sample(self, logits: Logits, filters: Filters, key: int) -> int:
        """Draw from one row, as a function of the arguments alone. `key` has 64 bits."""
