"""What goes into the engine and what comes out of it, in tokens. Text is the server's business."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from hearth_kernels.ops import Embeddings
from inference.prediction import Prediction

IDLE_PRIORITY = 100
"""A request at this priority or above runs only while nothing more urgent does."""

FinishReason = Literal["stop", "length", "error"]
Tile = NDArray[np.uint8]  # [height, width, RGB]


class QueueFullError(Exception):
    """The engine holds as many waiting requests as it may."""

    def __init__(self, retry_after: int) -> None:
        super().__init__(f"The engine's queue is full. Try again in {retry_after} s.")
        self.retry_after = retry_after


class ContextLengthError(Exception):
    """The request could never fit the KV pool."""


class GrammarError(Exception):
    """A grammar cannot be compiled, or cannot be followed any further."""


class Constraint(Protocol):
    """A grammar's state for one choice. The engine calls it from its own thread."""

    def allowed(self) -> NDArray[np.int32]:
        """One bit per token, least significant first, set where the token may come next."""

    def advance(self, token: int) -> Sequence[int]:
        """Take a sampled token, and also take and return the tokens that must follow it."""

    def begin(self) -> Sequence[int]:
        """The tokens that every output must start with, which it has taken."""


@dataclass(frozen=True)
class Sampling:
    temperature: float = 1.0
    top_k: int = 0  # 0 keeps every token
    top_p: float = 1.0
    min_p: float = 0.0
    presence_penalty: float = 0.0
    frequency_penalty: float = 0.0
    repetition_penalty: float = 1.0
    logit_bias: Mapping[int, float] = field(default_factory=dict)
    seed: int | None = None
    logprobs: int | None = None  # how many alternatives to report beside each token


@dataclass(frozen=True)
class Image:
    """An image's place in a prompt, where its tokens only hold room for its embeddings."""

    digest: bytes  # of all that decides its tiles
    starts: tuple[int, ...]  # the position of each run of its tokens
    cut: Callable[[], Sequence[Tile]]  # called only if it has to be encoded
    runs: int = 1  # of equal length, into which each tile's embeddings are divided

    @property
    def tiles(self) -> range:
        return range(len(self.starts) // self.runs)


@dataclass(frozen=True)
class Request:
    """One choice of one completion. `n=3` is three requests that differ in `choice`."""

    prompt: Sequence[int]
    max_tokens: int  # 0 only reads the prompt into the cache
    sampling: Sampling = field(default_factory=Sampling)
    stop_tokens: frozenset[int] = frozenset()
    choice: int = 0
    priority: int = 0  # lower goes first
    cache_salt: str = ""
    cache_salt_from: int = 0
    cache_spill: bool = True  # whether its evicted blocks may be kept in the spill store
    # Where a later prompt may part from this one, in tokens: the end of each message.
    resume_points: Sequence[int] = ()
    prompt_logprobs: bool = False
    constraint: Constraint | None = None
    prediction: Prediction | None = None  # only a source of drafts
    images: Sequence[Image] = ()
    embeddings: Sequence[tuple[int, Embeddings]] = ()  # of their tiles; the engine fills these in
    # [prompt, 3], for `Rope.axes`. Later tokens count on from the last, on all three.
    places: NDArray[np.int32] | None = field(default=None, compare=False)
    # In rising order, the start and stop of each run whose tokens see one another.
    together: Sequence[tuple[int, int]] = ()


@dataclass(frozen=True)
class Logprob:
    """Under the model's own distribution: before temperature, penalties and filters."""

    token: int
    logprob: float
    alternatives: tuple[tuple[int, float], ...]  # most likely first


@dataclass(frozen=True)
class Progress:
    """Why a request has no output yet."""

    index: int  # which of the requests that were submitted together
    queue_position: int  # 1 is next; 0 once it is being read
    prompt_tokens_read: int
    images_read: float | None = None  # from 0 to 1, while its images are being encoded


@dataclass(frozen=True)
class Output:
    """A request's new tokens. Its last output, and only that, has a finish reason."""

    index: int  # which of the requests that were submitted together
    tokens: tuple[int, ...]  # a stop token is included
    cached_tokens: int
    finish_reason: FinishReason | None = None
    logprobs: tuple[Logprob, ...] = ()  # one per token, if asked for
    prompt_logprobs: tuple[Logprob, ...] = ()  # in the first output, from the second prompt token
    error: str = ""
    grammar_failed: bool = False  # the error is the request's own, and would happen again


Event = Progress | Output
