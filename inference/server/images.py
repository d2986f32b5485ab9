"""The images of a conversation: checked, spelled out in its prompt, and found in its tokens."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from inference.http.errors import FieldError
from inference.protocol import Conversation
from inference.request import Image
from inference.vision.config import VisionConfig
from inference.vision.picture import Picture
from inference.vision.tiling import PLACEHOLDER, Tiling

MAX_IMAGES = 64


class Images:
    def __init__(self, conversation: Conversation, config: VisionConfig) -> None:
        self._tile_tokens = config.tile_tokens
        self._tilings: dict[str, Tiling] = {}  # by field
        for index, message in enumerate(conversation.messages):
            for number, part in enumerate(message.parts):
                if part.type != "image_url":
                    continue
                field = f"messages[{index}].content[{number}].image_url"
                if part.image_url is None or not part.image_url.url:
                    raise FieldError(f"{field}.url", "Field required.")
                if message.role != "user":
                    raise FieldError(field, "only a user message may hold an image.")
                if len(self._tilings) == MAX_IMAGES:
                    raise FieldError(field, f"a request may hold at most {MAX_IMAGES} images.")
                with _blaming(field):
                    picture = Picture(part.image_url.data())
                self._tilings[field] = Tiling.of(picture, part.image_url.detail or "auto", config)

    def spell_out(self, rendered: str) -> str:
        """Replace each of the template's placeholders by what its image takes."""
        text, *rest = rendered.split(PLACEHOLDER)
        if len(rest) != len(self._tilings):
            raise FieldError("messages", "the model's template leaves out their images.")
        for tiling, following in zip(self._tilings.values(), rest, strict=True):
            text += tiling.spell(self._tile_tokens) + following
        return text

    def place(self, tokens: Sequence[int], placeholder: int) -> list[Image]:
        """Also refuses an image that cannot be decoded, while there is still a status to send."""
        positions = [position for position, token in enumerate(tokens) if token == placeholder]
        starts, images = iter(positions[:: self._tile_tokens]), []
        for field, tiling in self._tilings.items():
            with _blaming(field):
                tiling.picture.check()
            digest = hashlib.sha256(f"{tiling.scaled}".encode() + tiling.picture.data).digest()
            own = tuple(next(starts) for _ in range(tiling.count))
            images.append(Image(digest, own, tiling.cut))
        return images


@contextmanager
def _blaming(field: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise FieldError(field, str(error), "invalid_image") from error
