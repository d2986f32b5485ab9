"""Finds a model's family by its `model_type`."""

import re
from collections.abc import Callable

from inference.models.checkpoint import Tensors
from inference.models.config import ModelConfig
from inference.models.families.gemma3 import gemma3
from inference.models.families.gemma4 import gemma4
from inference.models.families.gpt_oss import gpt_oss
from inference.models.families.granite import granite
from inference.models.families.llama import llama
from inference.models.families.mistral import ministral3, mistral, mixtral
from inference.models.families.phi3 import phi3
from inference.models.families.qwen import qwen2, qwen3, qwen3_moe
from inference.models.families.qwen3_5 import qwen3_5
from inference.models.families.smollm3 import smollm3
from inference.models.parts import Stack
from inference.models.share import Share
from inference.models.wiring import Wiring
from inference.options import ModelError, UnwiredError

FAMILIES: dict[str, Callable[[Wiring], Stack]] = {
    "gemma3_text": gemma3,
    "gemma4_text": gemma4,
    "gemma4_unified_text": gemma4,
    "gpt_oss": gpt_oss,
    "granite": granite,
    "granitemoe": granite,
    "granitemoehybrid": granite,
    "granitemoeshared": granite,
    "llama": llama,
    "ministral": mistral,
    "ministral3": ministral3,
    "mistral": mistral,
    "mixtral": mixtral,
    "phi3": phi3,
    "qwen2": qwen2,
    "qwen3": qwen3,
    "qwen3_5_moe_text": qwen3_5,
    "qwen3_5_text": qwen3_5,
    "qwen3_moe": qwen3_moe,
    "smollm3": smollm3,
}
# Vision-language models that read text exactly as their language model does alone.
_WRAPPERS = (
    "gemma3",
    "gemma4",
    "gemma4_unified",
    "idefics3",
    "mistral3",
    "qwen3_5",
    "qwen3_5_moe",
    "smolvlm",
)
_RUN_ON_REAL_WEIGHTS = ("granite", "granitemoe", "granitemoehybrid", "llama", "smollm3")
_OTHER_HEAD = re.compile(r"For(SequenceClassification|TokenClassification|QuestionAnswering)$")


def wire(config: ModelConfig, tensors: Tensors, share: Share) -> tuple[Stack, Wiring]:
    both_ways = config.text.get("use_bidirectional_attention") in (True, "all")
    if both_ways or config.text.get("is_causal") is False:
        raise ModelError("This model reads text in both directions, so it cannot write a reply.")
    outer = config.whole["model_type"]
    if config.model_type not in FAMILIES or outer not in (config.model_type, *_WRAPPERS):
        raise UnwiredError(f"The native kernels have no wiring for models of type {outer}.")
    for name in config.whole.get("architectures") or ():
        if _OTHER_HEAD.search(name):  # with a tied table it would run, and write nonsense
            raise UnwiredError(f"The native kernels have no wiring for {name}.")
    wiring = Wiring(config, tensors, share)
    try:
        return FAMILIES[config.model_type](wiring), wiring
    except (TypeError, IndexError) as error:  # transformers leaves some settings unchecked
        raise ModelError(
            f"config.json has a setting that makes no sense for a model of type {outer}: {error}."
        ) from error


def is_proven(config: ModelConfig) -> bool:
    """Whether we have compared its family with transformers on real weights."""
    return config.model_type in _RUN_ON_REAL_WEIGHTS
