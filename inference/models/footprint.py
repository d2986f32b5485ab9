"""The memory that an engine will take on a CPU, from its model's size alone."""

from inference.models.fit import FreeMemory
from inference.models.size import ModelSize

_PROCESS_BYTES = 300_000_000  # the interpreter, the tokenizer and a step's buffers
_WEIGHT_BITS = {"none": 32.0, "int8": 8.5, "int4": 5.0}  # with scales and what stays wider


def packed_bytes(size: ModelSize, quantization: str | None) -> int:
    """Embeddings are counted only beyond the usual table, which is often the output head too."""
    return round(_memory(quantization).weight_bytes(size)) + max(
        size.table_weights - size.head_weights, 0
    )


def memory_on_cpu(size: ModelSize, quantization: str | None, kv_tokens: int) -> int:
    """With its cache full."""
    cache = _memory(quantization).cache_bytes(size, kv_tokens)
    return _PROCESS_BYTES + packed_bytes(size, quantization) + cache


def _memory(quantization: str | None) -> FreeMemory:
    bits = _WEIGHT_BITS[quantization or "int8"]
    return FreeMemory(0, on_gpu=False, weight_bits=bits, kv_bits=32 if bits == 32 else 16)
