"""Images for tests, drawn here and saved as cameras and editors save them."""

import base64
import io
import struct
import zlib

from PIL import ExifTags, Image, ImageDraw, ImageFont


def disc(colour="red", size=(320, 240), words=""):
    """A disc on white. It is left of the middle, so that every turn and flip shows."""
    image = Image.new("RGB", size, "white")
    draw, (width, height) = ImageDraw.Draw(image), size
    draw.circle((width * 0.4, height * 0.4), min(size) * 0.3, fill=colour)
    font = ImageFont.load_default(max(height // 8, 1))
    draw.text((width * 0.1, height * 0.8), words, fill="black", font=font)
    return image


def saved(image, kind="PNG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def photo(image, kind="JPEG", **options):
    """As a phone held upright saves it: on its side, with a note of that and of the place."""
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    exif[ExifTags.Base.Model] = "Pocket camera"
    exif[ExifTags.IFD.GPSInfo] = {ExifTags.GPS.GPSLatitude: (50.0, 56.0, 28.0)}
    return saved(image.transpose(Image.Transpose.ROTATE_90), kind, exif=exif, **options)


def claiming(width, height):
    """A PNG whose header has this size and whose pixels are missing, so it cannot be decoded."""
    png = saved(Image.new("1", (1, 1)))
    header = b"IHDR" + struct.pack(">II", width, height) + png[24:29]
    return png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]


def data_url(data):
    return f"data:image/png;base64,{base64.b64encode(data).decode()}"


def asking(question, *files, **details):
    """A user's message with these images and then the question."""
    images = [{"type": "image_url", "image_url": {"url": data_url(f), **details}} for f in files]
    return {"role": "user", "content": [*images, {"type": "text", "text": question}]}
