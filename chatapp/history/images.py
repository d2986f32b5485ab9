"""A prompt's images, in the form that its model can read."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

from chatapp.base.database import query
from chatapp.history.prompt import PromptImage, PromptMessage, count_prompt
from chatapp.knowledge.images.parts import MAX_IMAGES, image_part
from chatapp.knowledge.models import File, Source
from chatapp.knowledge.sources import IMAGE, image_in_words
from chatapp.llm import engine
from chatapp.llm.cards import ModelCard
from inference.protocol import ContentPart


async def shown_to(model: ModelCard, messages: Sequence[PromptMessage]) -> list[PromptMessage]:
    """The messages, with each image turned into pixels, or into words before the text."""
    file_ids = [image.file_id for message in messages for image in message.images if image.file_id]
    shown = file_ids[-MAX_IMAGES:] if model.reads_images else []
    parts = await query(_parts, shown) if shown else {}
    return [_resolved(message, parts) for message in messages]


async def tokens_as_pixels(file: File, model: ModelCard) -> int:
    """Of a message with only this image: from 64 to over 1,000, by the model and the shape."""
    pixels = tuple((await query(_parts, [file.pk])).values())
    message = PromptMessage("user", ".", pixels=pixels)
    return await count_prompt(engine.client_for(model), model, [message])


def _resolved(message: PromptMessage, parts: dict[str, ContentPart]) -> PromptMessage:
    pixels = [parts[image.file_id] for image in message.images if image.file_id in parts]
    words = [image.words for image in message.images if image.file_id not in parts]
    text = "\n\n".join([*words, message.content])
    return replace(message, content=text, images=(), pixels=tuple(pixels))


def _parts(file_ids: Sequence[str]) -> dict[str, ContentPart]:
    """The window has checked that the person may read these. One may have just been deleted."""
    parts = {}
    for file in File.objects.filter(pk__in=file_ids):
        with suppress(FileNotFoundError):
            parts[file.pk] = _part(file)
    return parts


@lru_cache(maxsize=4 * MAX_IMAGES)  # a turn counts its prompt, sends it, and warms the next
def _part(file: File) -> ContentPart:
    with file.content.open() as stored:
        return image_part(stored.read())


def images_in(rows: Iterable[Source]) -> tuple[PromptImage, ...]:
    return tuple(
        PromptImage(
            str(row.file_id) if row.data["may_show"] else "", image_in_words(row.title, row.text)
        )
        for row in rows
        if row.kind == IMAGE
    )
