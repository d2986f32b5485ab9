"""An image as a request sends it. Its size is known, and checked, before any pixel is decoded."""

import io
import struct
from collections.abc import Iterator
from contextlib import contextmanager

from PIL import ExifTags, Image, UnidentifiedImageError

MAX_PIXELS = 64_000_000
_FORMATS = ("PNG", "JPEG", "WEBP", "GIF")
_TOO_LARGE = f"the image has more than {MAX_PIXELS // 10**6} million pixels."
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class PictureError(ValueError):
    """The message says what is wrong with it."""


class Picture:
    def __init__(self, data: bytes) -> None:
        self.data = data
        with self._opened() as image:
            if image.width * image.height > MAX_PIXELS:
                raise PictureError(_TOO_LARGE)
            # Not the format's own method: PNG's decodes the image to look for EXIF behind it.
            self._orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)
            is_on_its_side = self._orientation in (5, 6, 7, 8)
            self.size = (image.height, image.width) if is_on_its_side else image.size

    def check(self) -> None:
        """Find out, as cheaply as the format allows, whether all of it can be decoded."""
        with self._opened() as image:
            image.draft("L", (1, 1))
            image.load()

    def pixels(self) -> Image.Image:
        """Upright, in RGB, and white where it was transparent."""
        with self._opened() as opened:
            image: Image.Image = opened
            if image.mode.startswith("I"):  # sixteen bits, which a conversion would clip
                image = image.point(lambda value: value / 256).convert("L")
            if image.has_transparency_data:
                white = Image.new("RGBA", image.size, "white")
                image = Image.alpha_composite(white, image.convert("RGBA"))
            image = image.convert("RGB")
        turn = _UPRIGHT.get(self._orientation)
        return image if turn is None else image.transpose(turn)

    @contextmanager
    def _opened(self) -> Iterator[Image.Image]:
        try:
            with Image.open(io.BytesIO(self.data), formats=_FORMATS) as image:
                yield image
        except PictureError:
            raise
        except Image.DecompressionBombError as error:
            raise PictureError(_TOO_LARGE) from error
        except UnidentifiedImageError as error:
            raise PictureError("the image is not a PNG, JPEG, WebP or GIF file.") from error
        except (OSError, SyntaxError, ValueError, EOFError, struct.error) as error:
            raise PictureError(f"the image is damaged ({error}).") from error
