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

Quantization = Literal["none", "int8", "int4"]
Logits = NDArray[np.float32]
Embeddings = NDArray[np.float32]  # [tokens, width]
Exchange = Callable[["Tensor"], None]
"""Reads or changes rows in place, in every step. They are contiguous float32, and may be none."""
Rows = TypeVar("Rows")
"""One vector per token of the batch, in whatever form the back end keeps them."""


@dataclass(frozen=True)
class Norm:
    """An RMS norm."""

    weight: Weight
    epsilon: float


@dataclass(frozen=True)
class Linear:
    weight: Weight  # [outputs, inputs]
    bias: Weight | None = None
    sensitive: bool = False  # kept at eight bits or more


@dataclass(frozen=True)
class Attention:
    layer: int
    query_norm: Norm | None = None
    key_norm: Norm | None = None
    window: int | None = None  # how many positions a token sees, with its own
    score_factor: float = 1.0  # beyond the usual one over the root of the head size


@dataclass(frozen=True)
class Experts:
    """Each token goes through the `active` experts that the router scores highest.

    Of equal scores the lowest expert's wins. The experts held here are those from `first` on;
    any others add nothing.
    """

    router: Linear
    gate_and_up: tuple[Linear, ...]
    down: tuple[Linear, ...]
    active: int
    normalize: bool  # the softmax is over the chosen experts, not over all
    first: int = 0


@dataclass(frozen=True)
class Geometry:
    layers: int
    heads: int
    kv_heads: int
    vocab_size: int
    frequencies: tuple[float, ...]  # RoPE's radians per position, one for each pair of dimensions

    @property
    def head_size(self) -> int:
        return 2 * len(self.frequencies)


class Ops(Protocol[Rows]):
    def embed(self, table: Weight) -> Rows:
        """The batch's tokens, looked up, but for the rows that its spans bring with them."""

    def linear(
        self, x: Rows, linear: Linear, *, norm: Norm | None = None, residual: Rows | None = None
    ) -> Rows:
        """`residual + linear(norm(x))`."""

    def swiglu(self, x: Rows, gate_and_up: Linear, *, norm: Norm) -> Rows:
        """`silu(gate) * up`, where those are the two halves of `gate_and_up(norm(x))`."""

    def attention(self, qkv: Rows, attention: Attention) -> Rows:
        """Apply RoPE, cache every token's key and value, then attend causally. Spoils `qkv`."""

    def experts(self, x: Rows, experts: Experts, *, norm: Norm, residual: Rows | None) -> Rows:
        """`residual` plus the weighted sum of `down(swiglu(norm(x)))` over each row's experts."""

    def select(self, x: Rows) -> Rows:
        """Only the rows whose logits were asked for."""

    def receive(self, width: int, action: Exchange) -> Rows:
        """A row for each token, which `action` fills in."""

    def exchange(self, x: Rows, action: Exchange) -> Rows:
        """`x` as `action` leaves it. Spoils `x`."""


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


class Span(NamedTuple):
    """Consecutive tokens of one sequence. It may use blocks that the same batch fills."""

    tokens: Sequence[int]
    position: int  # of the first
    blocks: Sequence[int]  # of the whole sequence
    outputs: int  # how many of the last tokens need logits
    # Rows that stand in for tokens, such as an image's. Each run has its offset in `tokens`.
    embeddings: Sequence[tuple[int, Embeddings]] = ()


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
    """A loaded network and its KV cache."""

    weight_bytes: int
    block_bytes: int

    def run(self, spans: Sequence[Span]) -> Logits | DeviceLogits:
        """[outputs of all spans, vocabulary]. The next call may overwrite the result."""

    def read_block(self, block: int) -> memoryview: ...

    def write_block(self, block: int, data: memoryview) -> None: ...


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

    def load(self, network: Network, blocks: int) -> Runner: ...

    def sample(self, logits: Logits, filters: Filters, key: int) -> int:
        """Draw from one row, as a function of the arguments alone. `key` has 64 bits."""
