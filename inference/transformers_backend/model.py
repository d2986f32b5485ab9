"""A model that transformers runs. It is both the network and the back end that loads it."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import NoReturn

import torch

from hearth_kernels.backends import CPU, PLAIN_GPU, NoGpuError, choose_backend, find_gpu
from hearth_kernels.ops import Geometry
from inference import hardware
from inference.models.config import ModelConfig
from inference.models.fit import FEWEST_TOKENS, FreeMemory
from inference.models.size import ModelSize
from inference.options import UNDER_RESERVED, EngineOptions, ModelError
from inference.transformers_backend.layout import Forward
from inference.transformers_backend.probe import probe
from inference.transformers_backend.runner import TransformersRunner, geometry_of
from inference.transformers_backend.skeleton import skeleton
from inference.transformers_backend.tensors import TransformersTensors

logger = logging.getLogger(__name__)

_FLOAT32_SHARE = 1 / 3  # of the host's memory. Most CPUs are slow at bfloat16.
_WORKING_BYTES, _WORKING_SHARE = 300_000_000, 0.1  # activations, and a cache being put together
_PROCESS_BYTES = 400_000_000  # with PyTorch and transformers imported
_LENGTH_NAMES = ("max_position_embeddings", "max_seq_len", "seq_length", "context_length")
_USUAL_CONTEXT = 2048  # of a model that states none
_GROWING_STATE_CONTEXT = 8192  # each block of such a state must have room for a whole context


class TransformersModel:
    """Reads only config.json until `read_weights`, and only then has a true `geometry`.

    `memory` is what was free before that.
    """

    def __init__(self, options: EngineOptions, reason: str) -> None:
        self.notice = f"This model runs through transformers, which is the slower path. {reason}"
        self._reason = reason
        self._options, self.config = options, ModelConfig.read(options.model)
        parts = skeleton(options.model, torch.float32)
        self._weights: int = sum(each.numel() for each in parts.parameters())
        self._head_weights = parts.get_input_embeddings().weight.numel()
        self.context_length = _context_length(self.config) or options.context or _USUAL_CONTEXT
        self.geometry = Geometry((), len(parts.get_input_embeddings().weight))
        self._device, self._dtype, free = self._place()
        self.kv_bits = torch.finfo(self._dtype).bits
        self.weight_bits = float(self.kv_bits)
        precision = str(self._dtype).removeprefix("torch.")
        self.name = f"transformers back end on {self._device.type}, {precision}"
        room = free - self._working_bytes(self._dtype)
        self.memory = FreeMemory(room, self._device.type != "cpu", self.weight_bits, self.kv_bits)
        self.sample = choose_backend(None, 1, options.cache_dir, CPU).sample

    @property
    def size(self) -> ModelSize:
        layers = self._weights - self._head_weights
        return ModelSize(
            geometry=self.geometry,
            context_length=self.context_length,
            hidden_size=self._head_weights // self.geometry.vocab_size,
            layer_weights=layers,
            active_weights=layers,
            expert_weights=0,
            head_weights=self._head_weights,
            table_weights=0,
            attention_works=tuple(4 * cache.values_per_token for cache in self.geometry.caches),
        )

    def expected_memory(self, tokens: int) -> int:
        """Before the weights are read, so as if every layer kept keys and values."""
        text = self.config.text
        heads = text.get("num_attention_heads") or 1
        head_size = text.get("head_dim") or self.size.hidden_size // heads
        keys = text.get("num_hidden_layers", 0) * (text.get("num_key_value_heads") or heads)
        values = self._weights + 2 * tokens * int(keys * head_size)
        return _PROCESS_BYTES + self._working_bytes(self._dtype) + values * self._dtype.itemsize

    def require_room(self) -> None:
        needed = self._weights * self._dtype.itemsize
        if needed > self.memory.free:
            self._refuse(needed, "for its weights")
        if self._options.reserved_bytes and not self.memory.on_gpu:
            tokens = min(self.context_length, self._options.context or self.context_length)
            if (needed := self.expected_memory(tokens)) > self._options.reserved_bytes:
                raise ModelError(f"{self.notice} {UNDER_RESERVED.format(needed)}")

    def read_weights(self) -> None:
        logger.warning("SLOWER PATH: %s", self.notice)
        torch.set_num_threads(self._options.threads or hardware.usable_cores())
        # Grouped products need aligned widths, and gain nothing on a CPU.
        model = skeleton(self._options.model, self._dtype, None if self.memory.on_gpu else "eager")
        TransformersTensors(self._options.model, model).load(self._device)
        self._forward = Forward(model)
        self._layout, vocab_size = probe(self._forward)
        if self._layout.state_bytes_per_token:
            limit = self._options.context or _GROWING_STATE_CONTEXT
            self.context_length = min(self.context_length, limit)
        self.geometry = geometry_of(self._layout, vocab_size, self.context_length)
        tokens = (self._options.kv_tokens if self.memory.on_gpu else None) or FEWEST_TOKENS
        if not self.memory.holds(self.size, tokens):
            needed = self.memory.weight_bytes(self.size) + self.memory.cache_bytes(
                self.size, tokens
            )
            self._refuse(needed, f"for its weights and {tokens:,} tokens")

    def usable_options(self) -> EngineOptions:
        """Without what this path cannot do."""
        options = replace(self._options, notice=self.notice, draft_model=None)
        if options.quantization not in (None, "none"):
            logger.warning("transformers does not quantize to %s.", options.quantization)
        if self._options.draft_model:
            logger.warning("A model that runs through transformers takes no draft model.")
        if self.geometry.state:  # a draft would take a pass and a copy for each of its tokens
            return replace(options, speculation="off", spill_bytes=0)
        return replace(options, speculation="ngram") if options.speculation == "draft" else options

    def device_memory(self) -> int | None:
        return self.memory.free if self.memory.on_gpu else None

    def load(self, network: object, blocks: Sequence[int]) -> TransformersRunner:
        try:
            return TransformersRunner(self._forward, self._layout, self.geometry, blocks)
        except RuntimeError as error:  # which is how PyTorch fails to allocate
            raise MemoryError("there is no memory for its cache") from error

    def _place(self) -> tuple[torch.device, torch.dtype, int]:
        """With the bytes that are free there."""
        if self._options.kernels in (None, PLAIN_GPU) and _has_gpu():
            is_recent = torch.cuda.is_bf16_supported(including_emulation=False)
            dtype = torch.bfloat16 if is_recent else torch.float16
            free = torch.cuda.mem_get_info()[0]
            if self._fits(dtype, free) or not self._options.cpu_if_gpu_is_full:
                return torch.device("cuda", torch.cuda.current_device()), dtype, free
            logger.warning("FALLBACK: the GPU has no room for this model, so it runs on the CPU.")
        free = hardware.usable_memory()
        is_small = 4 * self._weights <= _FLOAT32_SHARE * hardware.total_memory()
        dtype = torch.float32 if is_small and self._fits(torch.float32, free) else torch.bfloat16
        return torch.device("cpu"), dtype, free

    def _fits(self, dtype: torch.dtype, free: int) -> bool:
        return self._weights * dtype.itemsize + 2 * self._working_bytes(dtype) <= free

    def _working_bytes(self, dtype: torch.dtype) -> int:
        return _WORKING_BYTES + int(_WORKING_SHARE * self._weights * dtype.itemsize)

    def _refuse(self, needed: float, purpose: str) -> NoReturn:
        working = self._working_bytes(self._dtype)
        free, place = (
            self.memory.free + working,
            "on the GPU" if self.memory.on_gpu else "in memory",
        )
        billions = max(free - 2 * _WORKING_BYTES, 0) / (1 + _WORKING_SHARE) / 2e9
        raise ModelError(
            f"{self._reason} "
            f"Through transformers, which does not quantize, the model needs {needed / 1e9:.1f} GB "
            f"{purpose} and {working / 1e9:.1f} GB to work in, and {free / 1e9:.1f} GB are free "
            f"{place}. A model of up to about {billions:.2g} billion weights would fit this way, "
            "or a larger one that the native kernels run."
        )


def _has_gpu() -> bool:
    try:
        return find_gpu() is not None
    except NoGpuError as error:
        logger.warning("FALLBACK: there is a GPU, but the CPU is used. %s", error)
        return False


def _context_length(config: ModelConfig) -> int | None:
    rope = config.rope_parameters
    if rope.get("rope_type") == "longrope":  # past this it turns keys anew, and cached ones spoil
        return int(rope["original_max_position_embeddings"])
    if rope.get("rope_type") == "yarn":
        return config.context_length
    stated = (config.text.get(name) for name in _LENGTH_NAMES)
    return next((each for each in stated if isinstance(each, int) and each > 0), None)
