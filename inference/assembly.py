"""Builds an engine's parts from its options."""

import logging

from hearth_kernels.backends import choose_backend
from hearth_kernels.ops import BLOCK_TOKENS, Backend
from inference import hardware
from inference.cache import spill
from inference.cache.pool import BlockPool
from inference.loaded import LoadedModel, default_kv_tokens
from inference.models.checkpoint import Checkpoint
from inference.models.decoder import Decoder
from inference.options import EngineOptions, ModelError
from inference.scheduler import Budget, Scheduler
from inference.speculation.draft import Drafter
from inference.speculation.speculator import Speculator
from inference.stepper import Stepper
from inference.vision.config import VisionConfig
from inference.vision.worker import ImageWorker

logger = logging.getLogger(__name__)

_SPILL_BYTES_PER_SECOND = 1e9  # a cautious figure for saving one block and restoring another


class Assembly:
    def __init__(self, options: EngineOptions, budget: Budget | None = None) -> None:
        model = Decoder(options.model)
        threads = options.threads or hardware.usable_cores()
        try:
            backend = choose_backend(
                options.quantization, threads, options.cache_dir, options.kernels
            )
        except ValueError as error:
            raise ModelError(f"{error} Unset HEARTH_KERNELS to take the fastest.") from error
        self.images = _image_worker(options, model, backend, threads)
        kv_tokens = options.kv_tokens or default_kv_tokens(model, backend)
        drafter = _drafter(options, model, backend, kv_tokens)
        target = LoadedModel(model, backend, kv_tokens)

        self.vocab_size = model.config.vocab_size
        self.kv_tokens = target.blocks * BLOCK_TOKENS
        self.context_length = min(model.config.context_length, options.context or 1 << 62)
        if options.kv_tokens is None:  # so that what the engine says it can read, it can
            self.context_length = min(self.context_length, self.kv_tokens)
        self.spill = _spill_store(options, target, backend)
        pool = BlockPool(target.blocks, self.spill)
        budget = budget or Budget(
            seconds_per_restored_block=target.runner.block_bytes / _SPILL_BYTES_PER_SECOND
        )
        scheduler = Scheduler(pool, options.max_running, target.pace, budget)
        speculator = Speculator(options.speculation, target, drafter)
        self.stepper = Stepper(backend, target, pool, scheduler, speculator)
        logger.info("Running on the %s, with room for %d tokens.", backend.name, self.kv_tokens)


def _image_worker(
    options: EngineOptions, model: Decoder, backend: Backend, threads: int
) -> ImageWorker | None:
    if (config := VisionConfig.read(options.model)) is None:
        return None
    import torch  # which a model that reads only text can do without

    from inference.vision.encoder import Encoder

    torch.set_num_threads(threads)
    device = "cpu" if backend.device_memory() is None else "cuda"
    return ImageWorker(Encoder(config, Checkpoint(options.model), model.config.hidden_size, device))


def _drafter(
    options: EngineOptions, target: Decoder, backend: Backend, kv_tokens: int
) -> Drafter | None:
    if options.speculation == "draft" and options.draft_model is None:
        raise ModelError("--speculation draft needs a --draft-model.")
    if options.speculation not in ("draft", "auto") or options.draft_model is None:
        return None
    draft = Decoder(options.draft_model)
    if draft.config.vocab_size != target.config.vocab_size:
        raise ModelError(
            f"The draft model has {draft.config.vocab_size} tokens and the model has "
            f"{target.config.vocab_size}. They must share a vocabulary."
        )
    return Drafter(LoadedModel(draft, backend, kv_tokens))


def _spill_store(
    options: EngineOptions, target: LoadedModel, backend: Backend
) -> spill.SpillStore | None:
    if not options.spill_bytes:
        return None
    try:
        on_host = backend.device_memory() is None
        file = spill.on_disk(options.cache_dir) if on_host else spill.in_memory()
    except OSError as error:
        logger.warning("Evicted chats will be recomputed, as there is no spill store: %s", error)
        return None
    return spill.SpillStore(target.runner, file, options.spill_bytes)
