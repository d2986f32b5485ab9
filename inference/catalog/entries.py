"""The catalog. Sizes are written out, so that choosing needs neither the hub nor transformers."""

from dataclasses import dataclass, replace

from hearth_kernels.ops import Geometry, KvCache, Quantization, StateCache
from inference.models.size import ModelSize


@dataclass(frozen=True)
class Entry:
    name: str
    summary: str
    download_bytes: float
    size: ModelSize
    encoder_bytes: float = 0  # what reading images adds
    cpu_quantization: Quantization = "int4"
    license: str = "Apache-2.0"


def _dense(geometry: Geometry, width: int, heads: int, context: int, weights: float) -> ModelSize:
    return ModelSize(
        geometry,
        context_length=context,
        hidden_size=width,
        layer_weights=int(weights),
        active_weights=int(weights),
        expert_weights=0,
        head_weights=geometry.vocab_size * width,
        table_weights=geometry.vocab_size * width,
        attention_works=tuple(2 * heads * each.head_size * each.layers for each in geometry.caches),
    )


def _mixture(size: ModelSize, *, experts: float, active: float) -> ModelSize:
    return replace(size, expert_weights=int(experts), active_weights=int(active))


def _qwen(layers: int, kv_heads: int, value_heads: int) -> Geometry:
    state = StateCache(layers * 3 // 4, 16, value_heads, 128, 128, 4)
    return Geometry((KvCache(layers // 4, kv_heads, 256),), 248320, state)


_GEMMA_26B = Geometry((KvCache(25, 8, 256, window=1024), KvCache(5, 2, 512)), 262144)
_GEMMA_E4B = Geometry((KvCache(20, 2, 256, window=512), KvCache(4, 2, 512)), 262144)
_GPT_OSS = Geometry((KvCache(12, 8, 64, window=128), KvCache(12, 8, 64)), 201088)

SMALL = Entry(
    "HuggingFaceTB/SmolLM3-3B",
    "For a small machine. It can think, and knows six European languages.",
    6.2e9,
    _dense(Geometry((KvCache(36, 4, 128),), 128256), 2048, 16, 65536, 2.81e9),
)
QUICK = Entry(
    "ibm-granite/granite-4.0-350m",
    "Quick on any machine, and often wrong. For short, simple tasks.",
    0.7e9,
    _dense(Geometry((KvCache(28, 4, 64),), 100352), 1024, 16, 32768, 0.25e9),
    cpu_quantization="int8",
)
CATALOG = (
    Entry(
        "Qwen/Qwen3.8-27B",
        "The strongest here, for a GPU. It can think, and reads images.",
        55.6e9,
        _dense(_qwen(64, 4, 48), 5120, 24, 262144, 24.35e9),
        encoder_bytes=1.8e9,
    ),
    Entry(
        "Qwen/Qwen3.6-35B-A3B",
        "A large mixture of experts, as fast as a small model. It can think, and reads images.",
        71.9e9,
        _mixture(
            _dense(_qwen(40, 2, 32), 2048, 16, 262144, 33.64e9), experts=32.21e9, active=2.44e9
        ),
        encoder_bytes=1.8e9,
    ),
    Entry(
        "google/gemma-4-26B-A4B-it",
        "A mixture of experts that knows many languages. It can think, and reads images.",
        51.6e9,
        _mixture(_dense(_GEMMA_26B, 2816, 16, 262144, 24.51e9), experts=22.84e9, active=3.1e9),
        encoder_bytes=2e9,
    ),
    Entry(
        "Qwen/Qwen3.5-9B",
        "For a GPU of 12 GB, or a fast workstation. It can think, and reads images.",
        19.3e9,
        _dense(_qwen(32, 4, 32), 4096, 16, 262144, 6.92e9),
        encoder_bytes=1.8e9,
    ),
    Entry(
        "Qwen/Qwen3.5-4B",
        "For a good laptop or a small GPU. It can think, and reads images.",
        9.3e9,
        _dense(_qwen(32, 4, 32), 2560, 16, 262144, 3.57e9),
        encoder_bytes=1.5e9,
    ),
    Entry(
        "openai/gpt-oss-20b",
        "A mixture of experts that is made to think before every answer.",
        13.8e9,
        replace(
            _mixture(_dense(_GPT_OSS, 2880, 64, 131072, 19.75e9), experts=19.11e9, active=3.03e9),
            stored_weights=int(19.11e9),
            stored_bits=4.5,
            cpu_keeps_codes=True,
        ),
        cpu_quantization="int8",  # of what is not stored in four bits
    ),
    Entry(
        "google/gemma-4-E4B-it",
        "For a good laptop. It knows many languages, can think, and reads images.",
        16e9,
        replace(
            _dense(_GEMMA_E4B, 2560, 8, 131072, 3.97e9),
            table_weights=int(3.49e9),
            attention_works=(143360, 57344),  # its last layers attend too, to earlier ones' keys
        ),
        encoder_bytes=1.1e9,
    ),
    SMALL,
    QUICK,
)
"""The best first."""

FORMER_GPU_DEFAULTS = ("Qwen/Qwen3-4B-Instruct-2507", "Qwen/Qwen3-4B-Instruct-2507-FP8")
FORMER_DEFAULTS = ("HuggingFaceTB/SmolLM2-1.7B-Instruct", "HuggingFaceTB/SmolLM2-360M-Instruct")


def entry_named(name: str) -> Entry | None:
    return next((entry for entry in CATALOG if entry.name.casefold() == name.casefold()), None)
