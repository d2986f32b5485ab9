"""What rank 0 tells the others, and what they answer. It travels as JSON, never as a pickle."""

from collections.abc import Sequence
from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
from pydantic import BaseModel, Field, RootModel

from hearth_kernels.ops import Quantization, Span, StateUse
from inference.cache.sizes import blocks_for
from inference.sharding.split import Split


class Prepare(BaseModel):
    """Fetch a model and see whether your share fits. The answer is `Readiness`."""

    kind: Literal["prepare"] = "prepare"
    model: str
    split: Split
    quantization: Quantization | None
    kv_tokens: int | None


class Readiness(BaseModel):
    refusal: str | None = None
    config: str = ""
    on_gpu: bool = False
    kv_tokens: int = 0  # that it has room for


class Load(BaseModel):
    """The answer is `Loaded`."""

    kind: Literal["load"] = "load"
    blocks: list[int]


class Loaded(BaseModel):
    host: str
    backend: str
    weight_bytes: int
    block_bytes: tuple[int, ...]


class Serve(BaseModel):
    """All have loaded, so from now on a short silence is a fault."""

    kind: Literal["serve"] = "serve"


class Outline(NamedTuple):
    """A span, without what only the embedding needs."""

    length: int
    position: int
    blocks: list[list[int]]
    outputs: int
    state: tuple[int | None, list[tuple[int, int]]] | None
    places: list[list[int]] | None
    together: list[tuple[int, int]]
    is_long: bool

    @classmethod
    def of(cls, span: Span) -> Self:
        reach = blocks_for(span.position + len(span.tokens))
        return cls(
            len(span.tokens),
            span.position,
            [list(table[:reach]) for table in span.blocks],
            span.outputs,
            (span.state.source, list(span.state.saves)) if span.state else None,
            None if span.places is None else span.places.tolist(),
            list(span.together),
            span.is_long,
        )

    def span(self) -> Span:
        return Span(
            [0] * self.length,
            self.position,
            self.blocks,
            self.outputs,
            state=StateUse(*self.state) if self.state else None,
            places=None if self.places is None else np.array(self.places, np.int32),
            together=self.together,
            is_long=self.is_long,
        )


class Step(BaseModel):
    kind: Literal["step"] = "step"
    batches: list[list[Outline]]

    @classmethod
    def of(cls, batches: Sequence[Sequence[Span]]) -> "Step":
        return cls.model_construct(batches=[list(map(Outline.of, spans)) for spans in batches])

    def spans(self) -> list[list[Span]]:
        return [[outline.span() for outline in outlines] for outlines in self.batches]


class ReadBlock(BaseModel):
    """The answer is the rank's part of a block, as bytes."""

    kind: Literal["read"] = "read"
    pool: int
    block: int


class WriteBlock(BaseModel):
    """The bytes follow."""

    kind: Literal["write"] = "write"
    pool: int
    block: int


Command = Prepare | Load | Serve | Step | ReadBlock | WriteBlock
AnyCommand = RootModel[Annotated[Command, Field(discriminator="kind")]]
