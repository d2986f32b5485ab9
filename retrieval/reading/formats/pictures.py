"""The text in pictures, by OCR."""

import statistics
from collections.abc import Iterable, Iterator

from PIL import Image, ImageOps, UnidentifiedImageError

from retrieval.reading.formats.package import Package
from retrieval.reading.layout import Rules, TextRun, Typography, lay_out
from retrieval.reading.limits import UnreadableError
from retrieval.reading.parts import Page, Part, Source

_FORMATS = ["PNG", "JPEG", "GIF", "WEBP", "TIFF", "BMP", "AVIF"]
_ENOUGH_PIXELS = 2000  # a side
_SMALLEST_EMBEDDED = 200  # a side: less is an icon

Image.MAX_IMAGE_PIXELS = None  # the source's limit stands in


def read(source: Source) -> Iterator[Part]:
    if not source.ocr:
        raise UnreadableError("no_text", "This is a picture, and reading those is turned off.")
    typography = Typography()
    with Image.open(source.path, formats=_FORMATS) as image:
        # Scanners and faxes save a page a frame. In other formats, frames are an animation.
        pages = getattr(image, "n_frames", 1) if image.format == "TIFF" else 1
        source.limits.check_pages(pages)
        for index in range(pages):
            image.seek(index)
            if pages > 1:
                yield Page(index + 1)
            yield from lay_out(recognise(image, source), Rules(), typography)
            source.report((index + 1) / pages)


def read_embedded(package: Package, part: str) -> Iterator[Part]:
    """For a document or a slide that is nothing but pasted scans."""
    return read_stored(package, package.linked(part, "image"))


def read_stored(package: Package, pictures: Iterable[str]) -> Iterator[Part]:
    for picture in dict.fromkeys(pictures) if package.source.ocr else ():
        try:
            image = Image.open(package.open(picture), formats=_FORMATS)
        except UnidentifiedImageError:  # a vector drawing
            continue
        if min(image.size) >= _SMALLEST_EMBEDDED:
            yield from lay_out(
                recognise(image, package.source), Rules(), Typography(headings=False)
            )
            package.unread_pictures.discard(picture)


def recognise(image: Image.Image, source: Source) -> list[TextRun]:
    assert source.ocr
    if image.width * image.height > source.limits.pixels:
        raise UnreadableError(
            "too_large",
            f"This picture has {image.width:,} by {image.height:,} pixels, and the limit is "
            f"{source.limits.pixels:,} in all.",
        )
    image.draft("RGB", (_ENOUGH_PIXELS, _ENOUGH_PIXELS))
    lines = source.ocr(ImageOps.exif_transpose(image))
    if not lines:
        return []
    # Boxes are a rough measure of type: only a much taller one is a larger size.
    usual = statistics.median(bottom - top for _, (_, top, _, bottom) in lines)
    runs = []
    for text, (left, top, right, bottom) in lines:
        height = bottom - top if bottom - top > 1.4 * usual else usual
        middle, size, margin = (top + bottom) / 2, 0.75 * height, 0.15 * usual
        runs.append(
            TextRun(text, left + margin, middle - size / 2, right - margin, middle + size / 2, size)
        )
    return runs
