"""Where documents, images and recordings differ. Once they are text, they are all alike."""

from collections import Counter
from collections.abc import Callable, Generator
from pathlib import Path

from chatapp.knowledge import recordings
from chatapp.knowledge.images import uploads as images
from chatapp.knowledge.models import File
from multimodal import ocr
from multimodal.speech.decoding import recording_type
from retrieval import reading
from retrieval.reading import Block
from retrieval.reading.omissions import Omitted


def identify(path: Path) -> tuple[File.Kind, str]:
    """The kind and the media type, from the content."""
    if sound := recording_type(path):
        return File.Kind.RECORDING, sound
    media_type = reading.media_type(path)
    return File.Kind.IMAGE if images.is_image(path, media_type) else File.Kind.DOCUMENT, media_type


def blocks(
    file: File,
    path: Path,
    progress: Callable[[float], None],
    omissions: Counter[Omitted] | None = None,
    tables: Path | None = None,
) -> Generator[Block]:
    """The file as text, or UnreadableError. It runs in a job, and may be slow."""
    if file.kind == File.Kind.IMAGE:
        yield from images.blocks(file, path)
    elif file.kind == File.Kind.RECORDING:
        yield from recordings.blocks(file, path, progress)
    else:
        yield from reading.read(
            path,
            name=file.name,
            ocr=ocr.recognise,
            progress=progress,
            omissions=omissions,
            tables=tables,
        )
