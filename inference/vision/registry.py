"""Which family of image encoder a model's folder holds, if any."""

from collections.abc import Callable
from pathlib import Path

from pydantic import ValidationError

from inference.models.config import ModelConfig
from inference.text.files import read_settings
from inference.vision.families.gemma3 import Gemma3
from inference.vision.families.gemma4 import Gemma4, Gemma4Unified
from inference.vision.families.pixtral import Pixtral
from inference.vision.families.qwen3_5 import Qwen35
from inference.vision.families.smolvlm import SmolVlm
from inference.vision.family import Vision

FAMILIES: dict[str, type[Vision]] = {
    "gemma3": Gemma3,
    "gemma4": Gemma4,
    "gemma4_unified": Gemma4Unified,
    "idefics3": SmolVlm,
    "mistral3": Pixtral,
    "qwen3_5": Qwen35,
    "qwen3_5_moe": Qwen35,
    "smolvlm": SmolVlm,
}


def read_vision(folder: Path, explain: Callable[[str], object] = lambda _: None) -> Vision | None:
    """None for a model that reads only text. If it was made to see, `explain` is told why not."""
    stored = read_settings(folder / "config.json")
    if stored.get("vision_config") is None:
        return None
    if (family := FAMILIES.get(model_type := str(stored.get("model_type")))) is None:
        explain(f"the engine does not run the image encoder of {model_type}")
        return None
    combined = read_settings(folder / "processor_config.json").get("image_processor")
    preprocessing = combined or read_settings(folder / "preprocessor_config.json")
    if not preprocessing:
        explain("it has no preprocessor_config.json")
        return None
    try:
        stated = {key: value for key, value in preprocessing.items() if value is not None}
        return family.model_validate(ModelConfig.read(folder).whole | {"preprocessing": stated})
    except ValidationError as error:
        fault = error.errors()[0]
        reason = f"{'.'.join(map(str, fault['loc'])) or 'vision_config'}: {fault['msg']}"
        explain(f"the engine cannot run its image encoder ({reason})")
        return None
