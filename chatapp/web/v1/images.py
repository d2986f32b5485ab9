"""`image_url` parts on /v1. Callers send a whole conversation each time, images and all."""

import hashlib
from collections import OrderedDict

from pydantic import Field

from chatapp.accounts.models import User
from chatapp.knowledge import sources
from chatapp.knowledge.images import describing
from chatapp.knowledge.images.parts import MAX_IMAGES, image_part
from chatapp.llm.cards import ModelCard
from inference.protocol import ChatRequest, ContentPart, ImageUrl, MalformedError, Message
from multimodal import images

_REMEMBERED = 4 * MAX_IMAGES


class DescribedImage(ContentPart):
    """A clean image, with the words by which it is moderated. They are never serialized."""

    words: str = Field(exclude=True)

    def as_text(self) -> ContentPart:
        return ContentPart(text=sources.image_in_words("", self.words))


# Only in memory, and for each person apart: its speed would tell of what others had sent.
_seen: OrderedDict[bytes, DescribedImage] = OrderedDict()


async def describe_all(request: ChatRequest, user: User) -> None:
    """Replace each image by its `DescribedImage`."""
    places = [
        (f"messages[{index}].content[{number}].image_url", message, number)
        for index, message in enumerate(request.messages)
        for number, part in enumerate(message.parts)
        if part.type == "image_url"
    ]
    if len(places) > MAX_IMAGES:
        raise MalformedError("messages", f"they may hold at most {MAX_IMAGES} images.")
    for field, message, number in places:
        if message.role != "user":
            raise MalformedError(field, "only a user message may hold an image.")
        message.parts[number] = await _describe(field, message.parts[number].image_url, user)


def words_of(message: Message) -> list[str]:
    return [part.words for part in message.parts if isinstance(part, DescribedImage)]


def withhold(message: Message, passed: list[str]) -> None:
    """Where moderation changed an image's words, they go in place of its pixels."""
    places = [
        (at, part) for at, part in enumerate(message.parts) if isinstance(part, DescribedImage)
    ]
    for (at, part), words in zip(places, passed, strict=True):
        if words != part.words:
            message.parts[at] = DescribedImage(words=words).as_text()


def for_model(messages: list[Message], model: ModelCard) -> list[Message]:
    if model.reads_images:
        return messages
    if any("" in words_of(message) for message in messages):
        problem = f"{model.id} reads only text, an image has none, and no vision model is set up."
        raise MalformedError("messages", problem)
    return [_in_words(message) if words_of(message) else message for message in messages]


def _in_words(message: Message) -> Message:
    parts = [part.as_text() if isinstance(part, DescribedImage) else part for part in message.parts]
    return message.model_copy(update={"content": parts})


async def _describe(field: str, given: ImageUrl | None, user: User) -> DescribedImage:
    if given is None or not given.url:
        raise MalformedError(f"{field}.url", "Field required.")
    key = hashlib.sha256(f"{user.cache_salt} {given.detail} {given.url}".encode()).digest()
    if (seen := _seen.pop(key, None)) is None:
        data = await describing.in_pool(_clean, field, given)
        part = await describing.in_pool(image_part, data, given.detail)
        words = "\n".join(await describing.describe(data, user.cache_salt))
        seen = DescribedImage(type=part.type, image_url=part.image_url, words=words)
    _seen[key] = seen
    if len(_seen) > _REMEMBERED:
        _seen.popitem(last=False)
    return seen


def _clean(field: str, given: ImageUrl) -> bytes:
    try:
        return images.clean(given.data()).data
    except (images.ImageError, ValueError) as error:
        raise MalformedError(field, str(error)) from error
