"""How an engine is set up."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from hearth_kernels.ops import Quantization

Speculation = Literal["off", "ngram", "draft", "auto"]
ModelImpl = Literal["auto", "native", "transformers"]

CANNOT_START = 2  # the exit code, as for a bad flag: starting again will not help
# Ends the last line of a hosted engine that must start again, with that much reserved.
UNDER_RESERVED = "It needs {} bytes, which is more than was reserved."


class ModelError(Exception):
    """A model cannot be run. The message says why."""


class UnwiredError(ModelError):
    """transformers knows the model, and our kernels do not."""


def default_cache_dir() -> Path:
    if chosen := os.environ.get("HEARTH_CACHE"):
        return Path(chosen).expanduser()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hearth"


@dataclass(frozen=True)
class EngineOptions:
    model: Path  # a folder with config.json and safetensors
    threads: int | None = None  # None: the usable cores
    quantization: Quantization | None = None  # None: int8 on a CPU, as stored on a GPU
    context: int | None = None  # caps the model's own
    kv_tokens: int | None = None  # None: sized from free memory
    speculation: Speculation = "auto"
    draft_model: Path | None = None
    max_running: int = 64
    max_queued: int = 256
    spill_bytes: int = 2 << 30  # 0 turns the spill store off
    cache_dir: Path = field(default_factory=default_cache_dir)
    gpu_reserve_bytes: int | None = None  # left free for other models. None: a share of the GPU
    cpu_if_gpu_is_full: bool = False
    reserved_bytes: int | None = None  # of the host's memory, by the engine that hosts this one
    model_impl: ModelImpl = "auto"  # transformers, if we have no wiring or it fails its check
    notice: str | None = None  # what people should be told about how the model is run
    on_packing: Callable[[float], None] | None = None  # is told the share that is done
    # An instruction set's name, or another of hearth_kernels.backends. None takes the fastest.
    kernels: str | None = field(default_factory=lambda: os.environ.get("HEARTH_KERNELS") or None)
