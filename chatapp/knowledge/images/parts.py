"""An image as part of a message to a model."""

import base64

from inference.protocol import ContentPart, Detail, ImageUrl
from multimodal import images

MAX_IMAGES = 32
"""In one prompt. Older ones are sent as words."""

_LONGEST_SIDE = {"low": 512, "auto": 1024, "high": 2048}


def image_part(data: bytes, detail: Detail | None = None) -> ContentPart:
    """No larger than a model will look at it. The same image always gives the same part."""
    reduced = images.reduce(data, _LONGEST_SIDE[detail or "auto"])
    url = f"data:image/jpeg;base64,{base64.b64encode(reduced).decode()}"
    return ContentPart(type="image_url", image_url=ImageUrl(url=url, detail=detail))
