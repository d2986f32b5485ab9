"""Files to text. docs/chat/formats.md describes the formats and the limits."""

from retrieval.reading.blocks import Block, Kind, as_text
from retrieval.reading.formats.html import read_html
from retrieval.reading.limits import LIMITS, Limits, UnreadableError
from retrieval.reading.process import read
from retrieval.reading.signatures import media_type

__all__ = [
    "LIMITS",
    "Block",
    "Kind",
    "Limits",
    "UnreadableError",
    "as_text",
    "media_type",
    "read",
    "read_html",
]
