"""Reading a request's body."""

import codecs

from starlette.requests import Request

from inference.protocol import Body, MalformedError, parse_request
from inference.server.errors import ApiError

MAX_BODY_BYTES = 8 << 20


async def read_body(request: Request) -> bytes:
    body = bytearray()
    async for piece in request.stream():
        body += piece
        if len(body) > MAX_BODY_BYTES:
            raise ApiError(413, f"The request is larger than {MAX_BODY_BYTES >> 20} MiB.")
    return bytes(body).removeprefix(codecs.BOM_UTF8)


def parse_body(kind: type[Body], body: bytes) -> Body:
    try:
        return parse_request(kind, body)
    except MalformedError as error:
        raise ApiError(error.status, str(error), error.field) from error
