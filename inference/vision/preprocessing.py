"""What every image processor's settings hold. A family adds its own, and its own defaults."""

from PIL import Image
from pydantic import BaseModel, PositiveFloat


class Preprocessing(BaseModel):
    resample: Image.Resampling = Image.Resampling.BICUBIC
    do_normalize: bool = True
    image_mean: tuple[float, float, float] = (0.5, 0.5, 0.5)
    image_std: tuple[PositiveFloat, PositiveFloat, PositiveFloat] = (0.5, 0.5, 0.5)
