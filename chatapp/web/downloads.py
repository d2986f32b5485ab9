"""A file that is made for one download."""

import tempfile
from collections.abc import Callable
from typing import IO

from django.conf import settings
from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header

from chatapp.web.serving import blocks

_MEMORY_BYTES = 1 << 18
_CONTENT_TYPES = {
    "json": "application/json",
    "jsonl": "application/jsonl",
    "md": "text/markdown; charset=utf-8",
    "zip": "application/zip",
}


def download(
    stem: str, extension: str, write: Callable[[IO[bytes]], object]
) -> StreamingHttpResponse:
    """Written whole first, so that a fault is an error and never a file that is cut short."""
    file = tempfile.SpooledTemporaryFile(_MEMORY_BYTES, dir=str(settings.CONFIG.data))  # noqa: SIM115
    write(file)

    headers = {
        "Content-Length": str(file.tell()),
        "Content-Disposition": content_disposition_header(True, f"{stem}.{extension}"),
        "Content-Type": _CONTENT_TYPES[extension],
    }
    file.seek(0)
    return StreamingHttpResponse(blocks(file), headers=headers)
