"""Builds an engine's parts from its options."""

import logging
import math
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from hearth_kernels.ops import Backend
from inference import hardware
from inference.backend import backend_for
from inference.cache import spill
from inference.cache.pools import Cache
from inference.loaded import LoadedModel
from inference.models.decoder import Decoder
from inference.models.fit import DRAFT_SHARE, FEWEST_TOKENS, FreeMemory
from inference.models.size import ModelSize
from inference.options import EngineOptions, ModelError
from inference.scheduler import PrefillBudget, Scheduler
from inference.speculation.draft import Drafter
from inference.speculation.speculator import Speculator
from inference.stepper import Stepper
from inference.transformers_backend.choice import native_or_transformers
from inference.vision.encoder import LazyEncoder
from inference.vision.registry import read_vision
from inference.vision.worker import ImageWorker

if TYPE_CHECKING:
    from inference.sharding.leader import Leader

logger = logging.getLogger(__name__)

_TOKENS_BEFORE_DRAFT = 8192  # a longer context is worth more than a draft model


class Assembly:
    def __init__(
        self,
        options: EngineOptions,
        budget: PrefillBudget | None = None,
        ranks: "Leader | None" = None,
    ) -> None:
        model, backend, memory, options = _open(options, ranks)
        self.notice = options.notice
        held = ranks.own.held if ranks else model.size
        self.images: ImageWorker | None = None
        self.no_images: str | None = None  # why not, if the model was made to read them
        if isinstance(model, Decoder):
            memory = self._make_room_for_images(options, model, held, memory)
        elif model.config.whole.get("vision_config"):
            self._do_without_images("it runs through transformers")
        draft = _draft_model(options, held, memory)
        kv_tokens = options.kv_tokens or memory.kv_tokens(
            held, draft.size if draft else None, options.gpu_reserve_bytes
        )
        if ranks:
            kv_tokens = min(kv_tokens, ranks.kv_tokens)
        draft_tokens = math.ceil(kv_tokens * DRAFT_SHARE) if memory.on_gpu else kv_tokens
        load = partial(LoadedModel, on_gpu=memory.on_gpu)
        drafter = Drafter(load(draft, backend.load, draft_tokens)) if draft else None
        target = load(model, (ranks or backend).load, kv_tokens)

        self.vocab_size = model.geometry.vocab_size
        self.kv_tokens, self.pace = target.kv_tokens, target.pace
        self.context_length = min(model.size.context_length, options.context or 1 << 62)
        if options.kv_tokens is None:  # so that what the engine says it can read, it can
            self.context_length = min(self.context_length, self.kv_tokens)
        self.cache = Cache(model.geometry, target.blocks, _spill_stores(options, target, backend))
        budget = budget or PrefillBudget()
        scheduler = Scheduler(self.cache, options.max_running, target.pace, budget)
        speculator = Speculator(options.speculation, target, drafter)
        self.stepper = Stepper(backend, target, self.cache, scheduler, speculator)
        logger.info("Running on the %s, with room for %d tokens.", backend.name, self.kv_tokens)
        keeps_codes = isinstance(model, Decoder) and model.size.cpu_keeps_codes
        if keeps_codes and not memory.on_gpu and memory.weight_bits < 32:
            logger.info(
                "Weights that came quantized stay as they are, at %.1f bits on average. "
                "--quantization applies only to the others.",
                model.size.stored_bits,
            )

    def _make_room_for_images(
        self, options: EngineOptions, model: Decoder, held: ModelSize, memory: FreeMemory
    ) -> FreeMemory:
        """What is left beside the image encoder, which is not loaded before it is needed."""
        if (vision := read_vision(options.model, self._do_without_images)) is None:
            return memory
        needed = vision.memory(on_gpu=memory.on_gpu)
        left = replace(memory, free=memory.free - needed)
        if not any(vision.stored_under in name for name in model.checkpoint.stored):
            self._do_without_images("its weights lack the image encoder")
        elif not left.holds(held, options.kv_tokens or FEWEST_TOKENS):
            self._do_without_images(f"there is no room for its {needed / 1e9:.1f} GB image encoder")
        else:
            device = "cuda" if memory.on_gpu else "cpu"
            threads = options.threads or hardware.usable_cores()
            encoder = LazyEncoder(vision, model.checkpoint, model.config, device, threads)
            self.images = ImageWorker(encoder)
        return left if self.images else memory

    def _do_without_images(self, cause: str) -> None:
        self.no_images = cause


class _Opened(NamedTuple):
    model: Any  # a Decoder, or a model that only its own back end can load
    backend: Backend
    memory: FreeMemory  # before the weights take their part
    options: EngineOptions


def _open(options: EngineOptions, ranks: "Leader | None") -> _Opened:
    wire = partial(Decoder, options.model)
    model = native_or_transformers(options, wire, sharded=ranks is not None)
    if not isinstance(model, Decoder):
        model.read_weights()
        return _Opened(model, model, model.memory, model.usable_options())
    backend = ranks.own.backend if ranks else backend_for(options, model.size)
    memory = ranks.own.free_memory() if ranks else FreeMemory.of(backend)
    return _Opened(model, backend, memory, options)


def _draft_model(options: EngineOptions, target: ModelSize, memory: FreeMemory) -> Decoder | None:
    if options.speculation == "draft" and options.draft_model is None:
        raise ModelError("--speculation draft needs a --draft-model.")
    if options.speculation not in ("draft", "auto") or options.draft_model is None:
        return None
    draft = Decoder(options.draft_model)
    if draft.config.vocab_size != target.vocab_size:
        raise ModelError(
            f"The draft model has {draft.config.vocab_size} tokens and the model has "
            f"{target.vocab_size}. They must share a vocabulary."
        )
    tokens = options.kv_tokens or _TOKENS_BEFORE_DRAFT
    if memory.on_gpu and not memory.holds(target, tokens, draft.size):
        if options.speculation == "draft":
            raise ModelError(f"The GPU has no room for the draft model and {tokens:,} tokens.")
        logger.warning("The GPU has no room for the draft model. Speculating with n-grams only.")
        return None
    return draft


def _spill_stores(
    options: EngineOptions, target: LoadedModel, backend: Backend
) -> list[spill.SpillStore]:
    """One for each pool, all larger than theirs by the same factor."""
    if not options.spill_bytes:
        return []
    runner, on_host = target.runner, backend.device_memory() is None
    sizes = [count * each for count, each in zip(target.blocks, runner.block_bytes, strict=True)]
    try:
        files = [spill.on_disk(options.cache_dir) if on_host else spill.in_memory() for _ in sizes]
    except OSError as error:
        logger.warning("Evicted chats will be recomputed, as there is no spill store: %s", error)
        return []
    return [
        spill.SpillStore(runner, pool, file, options.spill_bytes * sizes[pool] // sum(sizes))
        for pool, file in enumerate(files)
    ]
