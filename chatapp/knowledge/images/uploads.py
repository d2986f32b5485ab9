"""An uploaded image: cleaned before it is stored, and put into words by the job that reads it."""

import asyncio
from collections.abc import Iterator
from pathlib import Path

from chatapp.base.database import query
from chatapp.base.errors import InvalidError, UnavailableError
from chatapp.knowledge.images import describing
from chatapp.knowledge.models import File
from chatapp.llm import engine
from multimodal import images
from retrieval.reading import Block, Kind, UnreadableError

_REPORT_SECONDS = 0.3
_MADE_BY_A_TOOL = "assistants_output"


def is_image(path: Path, media_type: str) -> bool:
    if media_type == "image/tiff":
        return not images.has_pages(path)
    with path.open("rb") as file:
        return media_type.startswith("image/") or images.is_heif(file.read(12))


def clean(path: Path) -> images.CleanImage:
    """Rewrites the file."""
    with path.open("rb") as file:
        data = file.read(images.MAX_BYTES + 1)
    try:
        cleaned = images.clean(data)
    except images.ImageError as error:
        raise InvalidError(str(error)) from error
    path.write_bytes(cleaned.data)
    return cleaned


def blocks(file: File, path: Path) -> Iterator[Block]:
    if file.purpose == _MADE_BY_A_TOOL:  # not worth loading a model for: no prompt shows it
        return iter(())
    data, salt = path.read_bytes(), file.owner.cache_salt
    try:
        paragraphs = engine.run(lambda _: _describe(file, data, salt))
    except UnavailableError as error:
        raise UnreadableError("unsupported", str(error)) from error
    return (Block(Kind.PARAGRAPH, text) for text in paragraphs)


async def _describe(file: File, data: bytes, salt: str) -> list[str]:
    """Meanwhile the file's `activity` says what is happening. Deleting the file ends the work."""
    row, news = File.objects.filter(pk=file.pk), [describing.LOOKING]
    details = {name: value for name, value in file.details.items() if name != "activity"}
    task = asyncio.create_task(describing.describe(data, salt, news.append))
    try:
        while not task.done():
            if not await query(row.update, details=details | {"activity": news[-1]}):
                return []
            await asyncio.wait([task], timeout=_REPORT_SECONDS)
        return task.result()
    finally:
        task.cancel()
        await query(row.update, details=details)
