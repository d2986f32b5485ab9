"""Chooses a back end that has room for the model."""

import logging
from dataclasses import replace

from hearth_kernels.backends import CPU, choose_backend
from hearth_kernels.ops import Backend
from inference import hardware
from inference.models.fit import FEWEST_TOKENS, FreeMemory
from inference.models.size import ModelSize
from inference.options import EngineOptions, ModelError

logger = logging.getLogger(__name__)


def backend_for(options: EngineOptions, size: ModelSize) -> Backend:
    """Raises ModelError if the model does not fit it. No weights are needed."""
    threads = options.threads or hardware.usable_cores()
    try:
        backend = choose_backend(
            options.quantization,
            threads,
            options.cache_dir,
            options.kernels,
            on_packing=options.on_packing,
        )
    except ValueError as error:
        raise ModelError(f"{error} Unset HEARTH_KERNELS to take the fastest.") from error
    memory = FreeMemory.of(backend)
    # The host's pools take memory only as they fill.
    tokens = (options.kv_tokens if memory.on_gpu else None) or FEWEST_TOKENS
    if memory.on_gpu and options.cpu_if_gpu_is_full and not memory.holds(size, tokens):
        logger.warning("FALLBACK: the GPU has no room for this model, so it runs on the CPU.")
        return backend_for(replace(options, kernels=CPU), size)
    memory.require(size, tokens)
    return backend
