"""Putting an image into words: the vision model's description, and the text that OCR finds."""

import asyncio
import logging
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from chatapp.base.errors import UnavailableError
from chatapp.base.text import storable
from chatapp.catalog import cards, hosting
from chatapp.knowledge import copies
from chatapp.knowledge.images.parts import image_part
from chatapp.llm import engine
from chatapp.llm.cards import ModelCard
from inference.client import EngineError
from inference.protocol import NO_THINKING, ChatRequest, ContentPart, HostedStatus, Message
from multimodal import ocr
from retrieval import reading

logger = logging.getLogger(__name__)

R = TypeVar("R")

LOOKING = "Looking at the image"
_QUESTION = "Describe this image: what it shows, and in which colours."
_TOKENS = 120
_PRIORITY = 10  # behind every reply, but not idle, since a person may be waiting
_WHOLE_SENTENCES = re.compile(r".*[.!?](?=\s|$)", re.DOTALL)

# Decoding and OCR take seconds, and must not use up the threads that other people's turns need.
_pool = ThreadPoolExecutor(max_workers=3, thread_name_prefix="images")


async def in_pool(work: Callable[..., R], *arguments: object) -> R:
    return await asyncio.get_running_loop().run_in_executor(_pool, work, *arguments)


async def describe(
    data: bytes, salt: str, report: Callable[[str], None] = lambda _: None
) -> list[str]:
    """Paragraphs that stand in for a clean image. `report` is told what the wait is for.

    Either half will do if the other fails. With no vision model set up, there may be none.
    """
    report(LOOKING)
    # One tile shows the scene at a fifth of the cost, and the small print is left to OCR.
    picture = await in_pool(image_part, data, "low")
    halves = await asyncio.gather(
        _caption(picture, salt, report), in_pool(_words, data), return_exceptions=True
    )
    faults = [half for half in halves if isinstance(half, BaseException)]
    for fault in faults:
        if not isinstance(fault, EngineError | reading.UnreadableError):
            raise fault
        logger.warning("An image was not fully read: %s", fault)
    paragraphs = [storable(half) for half in halves if isinstance(half, str) and half]
    if faults and not paragraphs:
        raise UnavailableError(f"The image could not be described. {faults[0]}")
    return paragraphs


async def _caption(picture: ContentPart, salt: str, report: Callable[[str], None]) -> str:
    if (model := await _describer()) is None:
        return ""
    await hosting.ready(model, lambda status: report(_activity(status)))
    report(LOOKING)
    parts = [picture, ContentPart(text=_QUESTION)]
    request = ChatRequest(
        model=model.id,
        messages=[Message(role="user", content=parts)],
        max_tokens=_TOKENS,
        chat_template_kwargs=NO_THINKING,
        temperature=0,
        repetition_penalty=1.1,
        priority=_PRIORITY,
        cache_salt=salt,
        cache_spill=False,
    )
    reply = await engine.client_for(model).chat(request)
    whole = _WHOLE_SENTENCES.match(reply.text)
    is_cut = reply.choices[0].finish_reason == "length"
    return (whole[0] if whole and is_cut else reply.text).strip()


async def _describer() -> ModelCard | None:
    """The engine's own model if it sees, which saves loading a second."""
    own = await engine.model_card(engine.client())
    return own if own.reads_images else cards.vision()


def _activity(status: HostedStatus) -> str:
    return hosting.progress(status, "the vision model") or "Loading the vision model"


def _words(data: bytes) -> str:
    with copies.folder() as folder:
        path = folder / "image"
        path.write_bytes(data)
        try:
            text = "".join(reading.as_text(reading.read(path, ocr=ocr.recognise)))
        except reading.UnreadableError as error:
            if error.code == "no_text":
                return ""
            raise
    has_words = any(map(str.isalnum, text))  # OCR reads a plain shape as a symbol
    return f"Text in the image:\n{text.strip()}" if has_words else ""
