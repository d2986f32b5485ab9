"""Internal: what the app and the engine's host say to each other about further models."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from inference.protocol.responses import Traits

HostedState = Literal["unloaded", "downloading", "waiting", "loading", "ready", "failed"]
"""`waiting` is for memory, which models that are in use hold."""


class HostedModel(BaseModel):
    model_config = ConfigDict(frozen=True)

    id: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")]
    source: Annotated[str, Field(min_length=1, max_length=1000, pattern=r"^[^\x00]*$")]
    token: Annotated[str, Field(pattern=r"^[!-~]*$", repr=False)] = ""  # for the hub
    quantization: Literal["none", "int8", "int4"] | None = None  # None: the engine chooses
    context: Annotated[int, Field(ge=256, lt=2**31)] | None = None


class HostPlan(BaseModel):
    """All that the host should offer. It forgets any model that is not listed."""

    models: list[HostedModel]
    memory_bytes: Annotated[int, Field(gt=0)] | None = None
    idle_seconds: Annotated[float, Field(gt=0)] = 900


class HostedStatus(BaseModel):
    state: HostedState = "unloaded"
    detail: str = ""  # the cause of a failure
    downloaded: float = 0  # 0 to 1
    packed: float | None = None  # 0 to 1, during a first load
    memory_bytes: int | None = None  # an estimate, once the files are there
    context_length: int | None = None  # once it has loaded
    reads_images: bool = False
    traits: Traits = Traits()  # once it has loaded


class HostStatus(BaseModel):
    models: dict[str, HostedStatus]
    memory_bytes: int
    memory_in_use: int


class Offer(BaseModel):
    """A model of the catalog, as it would run if it were added to this host."""

    name: str
    summary: str
    license: str
    bits: int  # of most of its weights
    download_bytes: int  # 0 once its files are here
    memory_bytes: int
    tokens_per_second: float
    obstacle: str | None  # why this machine cannot run it, whatever the budget
    gpu_tokens_per_second: float | None  # as the engine's own model, if the GPU has room for it


class Offers(BaseModel):
    machine: str
    models: list[Offer]  # the best first
