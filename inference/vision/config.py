"""What a vision-language model's folder says about its images."""

from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, PositiveFloat, PositiveInt, ValidationError, model_validator

from inference.options import ModelError
from inference.text.files import read_settings

VISION_MODELS = ("idefics3", "smolvlm")


class Tower(BaseModel):
    """A SigLIP encoder. The defaults are those of transformers, which leaves them out of a file."""

    hidden_act: Literal["gelu_pytorch_tanh"] = "gelu_pytorch_tanh"
    num_channels: Literal[3] = 3
    hidden_size: PositiveInt = 1152
    intermediate_size: PositiveInt = 3072
    num_hidden_layers: PositiveInt = 12
    num_attention_heads: PositiveInt = 16
    image_size: PositiveInt = 224  # the side of a tile, in pixels
    patch_size: PositiveInt = 32
    layer_norm_eps: PositiveFloat = 1e-6


class Size(BaseModel):
    longest_edge: PositiveInt


class Preprocessing(BaseModel):
    size: Size
    image_mean: tuple[float, float, float] = (0.5, 0.5, 0.5)
    image_std: tuple[PositiveFloat, PositiveFloat, PositiveFloat] = (0.5, 0.5, 0.5)


class VisionConfig(BaseModel):
    vision_config: Tower
    preprocessing: Preprocessing
    scale_factor: PositiveInt = 2  # a square of patches with this side becomes one token

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        """None for a model that reads only text."""
        config = read_settings(folder / "config.json")
        if config.get("model_type") not in VISION_MODELS:
            return None
        combined = read_settings(folder / "processor_config.json").get("image_processor")
        preprocessing = combined or read_settings(folder / "preprocessor_config.json")
        if not preprocessing:
            raise ModelError(f"The model in {folder} has no preprocessor_config.json.")
        try:
            return cls.model_validate(config | {"preprocessing": preprocessing})
        except ValidationError as error:
            fault = error.errors()[0]
            reason = f"{'.'.join(map(str, fault['loc'])) or 'vision_config'}: {fault['msg']}"
            raise ModelError(f"The engine cannot run the model in {folder}: {reason}.") from error

    @model_validator(mode="after")
    def _check_division(self) -> Self:
        tower = self.vision_config
        if tower.hidden_size % tower.num_attention_heads or self.patches % self.scale_factor:
            raise ValueError("the heads or the scale factor do not divide the encoder's sizes")
        return self

    @property
    def tile_side(self) -> int:
        return self.vision_config.image_size

    @property
    def patches(self) -> int:
        """Along one side of a tile."""
        return self.tile_side // self.vision_config.patch_size

    @property
    def tile_tokens(self) -> int:
        return (self.patches // self.scale_factor) ** 2

    @property
    def weights(self) -> int:
        """Roughly: those of its layers."""
        tower = self.vision_config
        per_layer = tower.hidden_size * (4 * tower.hidden_size + 2 * tower.intermediate_size)
        return tower.num_hidden_layers * per_layer
