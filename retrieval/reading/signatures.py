"""What a file's first bytes say that it is."""

import re
from pathlib import Path

from retrieval.reading.encodings import decode

PDF = "application/pdf"
ZIP = "application/zip"
OLE = "application/x-ole-storage"
RTF = "application/rtf"
TEXT = "text/plain"
UNKNOWN = "application/octet-stream"

_SIGNATURES = {
    rb"PK(\x03\x04|\x05\x06)": ZIP,
    rb"\xd0\xcf\x11\xe0": OLE,
    rb"(\xef\xbb\xbf)?\s*\{\\rtf": RTF,
    rb"\x89PNG": "image/png",
    rb"\xff\xd8\xff": "image/jpeg",
    rb"GIF8[79]a": "image/gif",
    rb"RIFF....WEBP": "image/webp",
    rb"II[*+]\x00|MM\x00[*+]": "image/tiff",
    rb"BM....\x00\x00\x00\x00": "image/bmp",
    rb"....ftypavi[fs]": "image/avif",
    rb"....ftyp(hei[cx]|mif1)": "image/heic",
    # Some servers and mail programs leave a few lines before it.
    rb"%PDF-|.{0,1024}%PDF-\d\.\d\s*[\r\n](%[\x80-\xff]|\d+ \d+ obj)": PDF,
}
_CONTROLS = re.compile("[\x00-\x08\x0e-\x19\x1c-\x1f]")


def media_type(path: Path) -> str:
    """All text is `text/plain`, HTML and SVG too, so none of these types is active content."""
    with path.open("rb") as file:
        head = file.read(8192)
    for signature, found in _SIGNATURES.items():
        if re.match(signature, head, re.DOTALL):
            return found
    text = decode(head).rstrip("\0")
    return TEXT if text and len(_CONTROLS.findall(text)) <= len(text) // 50 + 1 else UNKNOWN
