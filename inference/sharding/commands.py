"""What rank 0 tells the others, and what they answer. It travels as JSON, never as a pickle."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import BaseModel, Field, RootModel

from hearth_kernels.ops import Quantization, Span
from inference.cache.table import blocks_for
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
    blocks: int


class Loaded(BaseModel):
    host: str
    backend: str
    weight_bytes: int
    block_bytes: int


class Serve(BaseModel):
    """All have loaded, so from now on a short silence is a fault."""

    kind: Literal["serve"] = "serve"


class Step(BaseModel):
    kind: Literal["step"] = "step"
    # For each span of each micro-batch: its length, position, blocks and outputs.
    batches: list[list[tuple[int, int, list[int], int]]]

    @classmethod
    def of(cls, batches: Sequence[Sequence[Span]]) -> "Step":
        def outline(span: Span) -> tuple[int, int, list[int], int]:
            blocks = span.blocks[: blocks_for(span.position + len(span.tokens))]
            return len(span.tokens), span.position, list(blocks), span.outputs

        return cls.model_construct(batches=[list(map(outline, spans)) for spans in batches])

    def spans(self) -> list[list[Span]]:
        return [[Span([0] * span[0], *span[1:]) for span in spans] for spans in self.batches]


class ReadBlock(BaseModel):
    """The answer is the rank's part of a KV block, as bytes."""

    kind: Literal["read"] = "read"
    block: int


class WriteBlock(BaseModel):
    """The bytes follow."""

    kind: Literal["write"] = "write"
    block: int


Command = Prepare | Load | Serve | Step | ReadBlock | WriteBlock
AnyCommand = RootModel[Annotated[Command, Field(discriminator="kind")]]
