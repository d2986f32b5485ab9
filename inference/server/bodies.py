"""Reading a request's body."""

import codecs

from starlette.requests import Request

from inference.protocol import Body, MalformedError, parse_request
from inference.server.errors import ApiError

MAX_BODY_BYTES = 8 << 20
MAX_CONTAINERS = 50_000  # parsing holds the GIL, and so every stream, for microseconds with each


async def read_body(request: Request) -> bytes:
    body = bytearray()
    async for piece in request.stream():
        body += piece
        if len(body) > MAX_BODY_BYTES:
            raise ApiError(413, f"The request is larger than {MAX_BODY_BYTES >> 20} MiB.")
    return bytes(body).removeprefix(codecs.BOM_UTF8)


def parse_body(kind: type[Body], body: bytes) -> Body:
    if _containers(body) > MAX_CONTAINERS and _containers(_outside_strings(body)) > MAX_CONTAINERS:
        raise ApiError(413, f"The request has more than {MAX_CONTAINERS} objects and arrays.")
    try:
        return parse_request(kind, body)
    except MalformedError as error:
        raise ApiError(400, str(error), error.field) from error


def _containers(text: bytes) -> int:
    return text.count(b"{") + text.count(b"[")


def _outside_strings(body: bytes) -> bytes:
    unescaped = body.replace(rb"\\", b"").replace(rb"\"", b"")
    return b"".join(unescaped.split(b'"')[::2])
