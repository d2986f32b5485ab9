"""The images of a conversation: checked, spelled out in its prompt, and found in its tokens."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from inference.http.errors import FieldError
from inference.protocol import Conversation
from inference.request import Image
from inference.text.tokenizer import Tokenizer
from inference.vision.family import Layout, Vision
from inference.vision.picture import Picture
from inference.vision.registry import read_vision

MAX_IMAGES = 64


@dataclass(frozen=True)
class PlacedImages:
    """The fields of a `Request` that its images decide."""

    images: Sequence[Image] = ()
    places: NDArray[np.int32] | None = None
    together: Sequence[tuple[int, int]] = ()


class Images:
    def __init__(self, conversation: Conversation, vision: Vision) -> None:
        self._vision = vision
        self._found: list[tuple[str, Picture, Layout]] = []  # each with its field
        for index, message in enumerate(conversation.messages):
            for number, part in enumerate(message.parts):
                if part.type != "image_url":
                    continue
                field = f"messages[{index}].content[{number}].image_url"
                if part.image_url is None or not part.image_url.url:
                    raise FieldError(f"{field}.url", "Field required.")
                if message.role != "user":
                    raise FieldError(field, "only a user message may hold an image.")
                if len(self._found) == MAX_IMAGES:
                    raise FieldError(field, f"a request may hold at most {MAX_IMAGES} images.")
                with _blaming(field):
                    picture = Picture(part.image_url.data())
                layout = vision.layout(picture, part.image_url.detail or "auto")
                self._found.append((field, picture, layout))

    def spell_out(self, rendered: str) -> str:
        """Replace each of the template's placeholders by what its image takes."""
        text, *rest = rendered.split(self._vision.placeholder)
        if len(rest) != len(self._found):
            raise FieldError("messages", "the model's template leaves out their images.")
        for (_, _, layout), following in zip(self._found, rest, strict=True):
            text += layout.text + following
        return text

    def place(self, tokens: Sequence[int], image_token: int | None) -> PlacedImages:
        """Also refuses an image that cannot be decoded, while there is still a status to send."""
        if not self._found:
            return PlacedImages()
        positions = [position for position, token in enumerate(tokens) if token == image_token]
        images, grids, together = [], [], []
        for field, picture, layout in self._found:
            with _blaming(field):
                picture.check()
            count = layout.tiles * layout.runs * layout.run_tokens
            own, positions = positions[:count], positions[count:]
            digest = hashlib.sha256(f"{layout.size}".encode() + picture.data).digest()
            images.append(Image(digest, tuple(own[:: layout.run_tokens]), layout.cut, layout.runs))
            grids.append((own[0], *layout.grid))
            together.append((own[0], own[-1] + 1))
        return PlacedImages(
            images,
            _grid_places(len(tokens), grids) if self._vision.has_grid_places else None,
            together if self._vision.sees_ahead else (),
        )


def vision_for(folder: Path, tokenizer: Tokenizer) -> tuple[Vision | None, str | None]:
    """The model's encoder, or the fault in its tokenizer that rules that out.

    The tokens that spell an image must be special, which is what keeps people from typing them.
    """
    if (vision := read_vision(folder)) is None:
        return None, None
    for text in (vision.placeholder, vision.token, *vision.borders):
        if tokenizer.backend.token_to_id(text) not in tokenizer.special:
            return None, f"its tokenizer has no special token {text}"
    return vision, None


def refuse_images(conversation: Conversation, cause: str) -> None:
    for index, message in enumerate(conversation.messages):
        for number, part in enumerate(message.parts):
            if part.type == "image_url":
                field = f"messages[{index}].content[{number}].type"
                raise FieldError(field, f"this model reads only text here, as {cause}.")


def _grid_places(length: int, grids: Sequence[tuple[int, int, int]]) -> NDArray[np.int32]:
    """Each token's time, row and column, from each image's start, columns and rows.

    Text counts on along all three, and an image moves it on only by its longer side.
    """
    places = np.arange(length, dtype=np.int32)[:, None].repeat(3, axis=1)
    for start, columns, rows in grids:
        stop = start + columns * rows
        places[start:stop] = places[start] + np.indices((1, rows, columns)).reshape(3, -1).T
        places[stop:] -= columns * rows - max(columns, rows)
    return places


@contextmanager
def _blaming(field: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise FieldError(field, str(error), "invalid_image") from error
