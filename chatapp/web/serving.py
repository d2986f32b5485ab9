"""A stored file as a response. Whatever it holds, a browser never runs it."""

import asyncio
from collections.abc import AsyncIterator
from typing import IO

from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header

from chatapp.base.errors import NotFoundError
from chatapp.knowledge.models import File
from retrieval.reading.encodings import encoding_of

_BLOCK_BYTES = 1 << 18
# HTML and SVG count as text/plain.
_SHOWN = {"application/pdf", "image/gif", "image/jpeg", "image/png", "image/webp", "text/plain"}
_POLICY = "default-src 'none'; media-src 'self'; frame-ancestors 'none'"


def original(file: File, *, download: bool, name: str = "") -> StreamingHttpResponse:
    try:
        content = file.content.storage.open(file.content.name or "")
    except FileNotFoundError:
        raise NotFoundError("This file's content is missing from the storage.") from None

    is_shown = file.media_type in _SHOWN or file.media_type.startswith("audio/")
    media_type = file.media_type if is_shown else "application/octet-stream"
    name = name or file.name.rpartition("/")[2]
    headers = {
        "Content-Type": _text_type(content) if media_type == "text/plain" else media_type,
        "Content-Length": str(file.size),
        "Content-Disposition": content_disposition_header(download or not is_shown, name),
        # Browsers' own PDF viewers do not start in a sandbox. They have one of their own.
        "Content-Security-Policy": _POLICY + ("" if "pdf" in media_type else "; sandbox"),
        "X-Content-Type-Options": "nosniff",
    }
    return StreamingHttpResponse(blocks(content), headers=headers)


async def blocks(content: IO[bytes]) -> AsyncIterator[bytes]:
    with content:
        while block := await asyncio.to_thread(content.read, _BLOCK_BYTES):
            yield block


def _text_type(content: IO[bytes]) -> str:
    """Told nothing, a browser guesses any encoding but UTF-8."""
    return "text/plain; charset=utf-8" if encoding_of(content) == "utf-8" else "text/plain"
