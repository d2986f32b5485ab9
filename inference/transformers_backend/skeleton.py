"""transformers' own modules for a model, with no weights yet. Only its config.json is read."""

import os
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn

import torch
import transformers
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForImageTextToText
from transformers.integrations import hub_kernels

from inference.models.config import ModelConfig
from inference.options import ModelError

Model = Any  # a PreTrainedModel, whose attributes differ with the architecture

WHAT_WOULD_WORK = (
    "The engine runs causal language models, whose architecture is named like LlamaForCausalLM. "
    "Choose one of those, or serve this one elsewhere and add it as an external provider."
)


def skeleton(folder: Path, dtype: torch.dtype, experts: str | None = None) -> Model:
    """On the meta device. `experts` names one of transformers' ways to run them."""
    _forbid_hub_kernels()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    ModelConfig.read(folder)  # which refuses what transformers does not know
    config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
    auto = _auto_class(config)
    # SDPA would drop the cap. Passing None still overrides any kernel that the config names.
    is_capped = getattr(config.get_text_config(decoder=True), "attn_logit_softcapping", None)
    try:
        with torch.device("meta"):
            model = auto.from_config(
                config,
                dtype=dtype,
                trust_remote_code=False,
                attn_implementation="eager" if is_capped else None,
                experts_implementation=experts,
            )
    except Exception as error:  # each architecture checks itself, and raises what it likes
        raise ModelError(f"transformers cannot build this model: {cause(error)}.") from error
    return model.eval().requires_grad_(False)


def cause(error: BaseException) -> str:
    return " ".join(str(error).split())[:400].rstrip(".") or type(error).__name__


def _forbid_hub_kernels() -> None:
    """They are remote code too. Despite the setting, importing GPT-Neo or Falcon fetches some."""

    def refuse(*_: object, **__: object) -> NoReturn:
        raise ImportError("Hearth runs no kernels from the hub.")

    os.environ["USE_HUB_KERNELS"] = "NO"
    setattr(import_module("kernels"), "get_kernel", refuse)  # noqa: B010
    setattr(hub_kernels, "get_kernel_hub", refuse)  # noqa: B010


def _auto_class(config: Any) -> Any:
    kind, named = type(config), next(iter(config.architectures or ()), "")
    published = getattr(transformers, named, None)
    if named and published is None and getattr(config, "auto_map", None):
        raise ModelError(
            f"{named} needs code from its own repository, which Hearth never runs. "
            f"{WHAT_WOULD_WORK}"
        )
    has_other_head = "For" in named and published and not hasattr(published, "generate")
    sees_ahead = kind in transformers.MODEL_FOR_MASKED_LM_MAPPING and not (
        getattr(config, "is_decoder", False)
    )
    if not (config.is_encoder_decoder or has_other_head or sees_ahead):
        if kind in transformers.MODEL_FOR_CAUSAL_LM_MAPPING:
            return AutoModelForCausalLM
        if kind in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING:
            return AutoModelForImageTextToText
    raise ModelError(
        f"{named or config.model_type} is not a causal language model. {WHAT_WOULD_WORK}"
    )
