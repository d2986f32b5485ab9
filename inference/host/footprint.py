"""The memory that a model will take on a CPU, from its config alone."""

from inference.models.config import ModelConfig
from inference.models.fit import FreeMemory
from inference.models.size import ModelSize

_PROCESS_BYTES = 300_000_000  # the interpreter, the tokenizer and a step's buffers
_WEIGHT_BITS = {"none": 32.0, "int8": 8.5, "int4": 5.0}  # with scales and what stays wider


def memory_needed(config: ModelConfig, quantization: str | None, kv_tokens: int) -> int:
    """With its KV cache full."""
    size, bits = ModelSize.of(config), _WEIGHT_BITS[quantization or "int8"]
    memory = FreeMemory(0, on_gpu=False, weight_bits=bits, kv_bits=32 if bits == 32 else 16)
    return _PROCESS_BYTES + round(memory.weight_bytes(size)) + memory.cache_bytes(size, kv_tokens)
