"""Reading a request's body."""

import codecs

from starlette.requests import Request

from inference.http.errors import ApiError
from inference.protocol import Body, MalformedError, parse_request

MAX_BODY_BYTES = 8 << 20
MAX_BODY_BYTES_WITH_IMAGES = 32 << 20


async def read_body(request: Request, limit: int = MAX_BODY_BYTES) -> bytes:
    body = bytearray()
    async for piece in request.stream():
        body += piece
        if len(body) > limit:
            raise ApiError(413, f"The request is larger than {limit >> 20} MiB.")
    return bytes(body).removeprefix(codecs.BOM_UTF8)


def parse_body(kind: type[Body], body: bytes) -> Body:
    try:
        return parse_request(kind, body)
    except MalformedError as error:
        raise ApiError(error.status, str(error), error.field) from error
