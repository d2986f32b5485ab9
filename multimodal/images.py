"""Images as people send them, made upright, plain and free of everything but their pixels."""

import io
import math
import re
import struct
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import pi_heif
from PIL import ExifTags, Image, ImageCms, ImageOps, UnidentifiedImageError

MAX_BYTES = 50_000_000
MAX_PIXELS = 64_000_000
KEPT_PIXELS = 16_000_000

_PHOTOS = ("JPEG", "HEIF", "AVIF")
_FORMATS = (*_PHOTOS, "PNG", "WEBP", "GIF", "BMP", "TIFF")
_HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"mif1", b"msf1", b"avif", b"avis")
_LARGEST_PNG = 4_000_000  # bytes; more than that is a photograph in a screenshot's format
_LONGEST_JPEG_SIDE = 65_500
_FAULTS = (OSError, SyntaxError, ValueError, EOFError, RuntimeError, TypeError, struct.error)

pi_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
_decoding = threading.BoundedSemaphore(2)  # each may take hundreds of megabytes


class ImageError(Exception):
    """The message is a sentence for the person who sent the image."""


@dataclass(frozen=True)
class CleanImage:
    data: bytes
    media_type: str  # JPEG or PNG, which every browser and every model reads
    width: int
    height: int


def is_heif(start: bytes) -> bool:
    """Whether a file that starts so is HEIC or AVIF. Sound and video share their container."""
    return start[4:8] == b"ftyp" and start[8:12] in _HEIF_BRANDS


def has_pages(path: Path) -> bool:
    """A scanner's TIFF is a document, of which `clean` would keep only the first page."""
    with (
        suppress(*_FAULTS, Image.DecompressionBombError),
        Image.open(path, formats=["TIFF"]) as image,
    ):
        return bool(getattr(image, "is_animated", False))
    return False  # `clean` will say what is wrong with it


def clean(data: bytes) -> CleanImage:
    """Written anew from its pixels, so no place, date, thumbnail or appended video survives."""
    with _decoding, _opened(data) as opened:
        is_photo = opened.format in (*_PHOTOS, "MPO")
        scale = math.sqrt(KEPT_PIXELS / (opened.width * opened.height))
        image = _plain(opened, min(int(max(opened.size) * scale), _LONGEST_JPEG_SIDE))
        if image.mode == "RGBA" or not is_photo:
            png = _saved(image, "PNG", compress_level=3)
            if image.mode == "RGBA" or len(png) <= _LARGEST_PNG:
                return CleanImage(png, "image/png", *image.size)
        jpeg = _saved(image, "JPEG", quality=90)
        return CleanImage(data if _is_written_like(data, jpeg) else jpeg, "image/jpeg", *image.size)


def reduce(data: bytes, longest: int) -> bytes:
    """A JPEG with no side above `longest`, on white, for a model to read."""
    with _decoding, _opened(data) as opened:
        image = _plain(opened, longest)
        if image.mode == "RGBA":
            white = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(white, image).convert("RGB")
        return _saved(image, "JPEG", quality=90)


@contextmanager
def _opened(data: bytes) -> Iterator[Image.Image]:
    """Only the header has been read. A fault in the pixels, found in the block, is explained."""
    limit = f"An image can have at most {MAX_PIXELS // 10**6} megapixels. Send a smaller copy."
    if len(data) > MAX_BYTES:
        raise ImageError(f"An image can be at most {MAX_BYTES // 10**6} MB. Send a smaller copy.")
    try:
        with Image.open(io.BytesIO(data), formats=_FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise ImageError(f"This image is {image.width:,} × {image.height:,}. {limit}")
            yield image
    except Image.DecompressionBombError as error:
        raise ImageError(f"This image is too large. {limit}") from error
    except UnidentifiedImageError as error:
        kinds = "JPEG, PNG, HEIC, AVIF, WebP, GIF, BMP or TIFF"
        raise ImageError(f"This image is damaged, or is not {kinds}.") from error
    except _FAULTS as error:
        raise ImageError("This image is damaged or cut short. Save it again.") from error


def _plain(image: Image.Image, longest: int) -> Image.Image:
    """Its first frame, upright and in sRGB. It has an alpha channel only if it needs one."""
    profile = image.info.get("icc_profile")
    image.draft(None, (longest, longest))
    image.load()
    exif = image.getexif()
    for tag in set(exif) - {ExifTags.Base.Orientation}:  # One of a wrong type would fail the turn.
        del exif[tag]
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith("I"):  # sixteen bits, which a conversion would clip
        image = image.convert("I").point(lambda value: value / 256).convert("L")
    if image.has_transparency_data:
        image = image.convert("RGBA")
    elif image.mode not in ("RGB", "CMYK"):
        image = image.convert("RGB")
    image.thumbnail((longest, longest), Image.Resampling.LANCZOS)
    mode = "RGBA" if image.mode == "RGBA" else "RGB"
    if profile:  # phones save Display P3, which looks washed out without its profile
        with suppress(ImageCms.PyCMSError):  # an unusable one leaves the colours as they are
            srgb = ImageCms.createProfile("sRGB")
            converted = ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode=mode)
            image = converted or image
    is_opaque = mode == "RGB" or image.getchannel("A").getextrema() == (255, 255)
    image = image.convert("RGB" if is_opaque else "RGBA")
    image.info.clear()  # some of it would be written back
    return image


def _is_written_like(data: bytes, jpeg: bytes) -> bool:
    """The same header, then only pixels: it is clean, and another encoding would cost detail."""
    header = jpeg[: jpeg.index(b"\xff\xda") + 2]
    marker = re.compile(rb"\xff[^\0]").search(data, len(header))
    return data.startswith(header) and marker is not None and data[marker.start() :] == b"\xff\xd9"


def _saved(image: Image.Image, kind: str, **options: int) -> bytes:
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()
