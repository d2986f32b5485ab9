"""A request's body on its way from the network to Django.

Left alone, Daphne spools a body of any size from anyone, has Twisted parse a form in memory, and
then queues the whole body in memory again, all on the event loop. Here a body is refused as soon
as its size or its sender is known, and Django gets the one spooled file.
"""

import contextlib
import io
import logging
import re
from collections.abc import Awaitable, Callable
from typing import IO, Any
from urllib.parse import unquote

from daphne.http_protocol import HTTPFactory, WebRequest
from django.conf import settings
from django.core.exceptions import RequestAborted
from django.core.handlers.asgi import ASGIHandler
from django.core.handlers.base import BaseHandler
from django.http import HttpRequest, HttpResponseBase

from chatapp.base import background
from chatapp.base.database import query
from chatapp.web import bodies
from chatapp.web.api import failures
from chatapp.web.socket.handshake import Handshake
from chatapp.web.v1.failures import Failure

logger = logging.getLogger(__name__)

_POLLED = re.compile(r"/api/(messages|conversations)/[^/]+")
# Browsers read no answer until they have sent everything, so a refused body is read and dropped.
_LINGER_SECONDS = 30
_REFUSALS = {  # the code under /api, and under /v1
    401: ("unauthenticated", "invalid_api_key"),
    413: ("too_long", "request_too_large"),
    503: ("unavailable", "unavailable"),
}


class Request(WebRequest):  # type: ignore[misc]
    content: IO[bytes]

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, parsePOSTFormSubmission=False, **options)
        self._received = 0
        self._is_refused = self._is_sender_checked = False

    def gotLength(self, length: int | None) -> None:  # noqa: N802
        """The headers are in. A chunked body has no length."""
        self.content = io.BytesIO()
        self.requestHeaders.removeHeader(b"Daphne-Root-Path")  # HEARTH_BASE_PATH says that
        if self.isSecure():  # The TLS is ours, so these come from the caller and not from a proxy.
            self.requestHeaders.removeHeader(b"X-Forwarded-For")
            self.requestHeaders.removeHeader(b"X-Forwarded-Proto")
        path = unquote(self.channel._path.partition(b"?")[0].decode("latin-1"))
        self._route = path.removeprefix(f"{settings.CONFIG.base_path}/").lstrip("/")
        self._bound = bodies.bound_for(self.channel._command.decode(), f"/{self._route}")
        self._admit(length or 0)
        if not self._is_refused:
            super().gotLength(length)

    def handleContentChunk(self, data: bytes) -> None:  # noqa: N802
        self._received += len(data)
        self._admit(self._received)
        if self._is_refused:
            return
        try:
            self.content.write(data)
            self.content.flush()
        except OSError as error:
            logger.warning("A request could not be kept in the temporary folder: %s", error)
            self._refuse(503, "The server has no room for this request. Tell your admin.")

    def requestReceived(self, command: bytes, path: bytes, version: bytes) -> None:  # noqa: N802
        if self._is_refused:
            self.channel.loseConnection()
        else:
            super().requestReceived(command, path, version)

    def process(self) -> None:
        """Daphne is shown an empty body, and its one message then carries the real one."""
        body, self.content = self.content, io.BytesIO()
        super().process()
        if self.application_queue is None:  # a websocket, or a request that Daphne has refused
            body.close()
        else:
            self.application_queue.put_nowait(self.application_queue.get_nowait() | {"file": body})

    def _admit(self, size: int) -> None:
        if size > self._bound.size:
            self._refuse(413, self._bound.refusal)
        elif size > bodies.PLAIN.size and not self._is_sender_checked:
            self._is_sender_checked = True
            background.spawn(self._check_sender())

    async def _check_sender(self) -> None:
        pairs = self.requestHeaders.getAllRawHeaders()
        sender = Handshake.of({"headers": [(name.lower(), values[0]) for name, values in pairs]})
        if await query(sender.user) is None:
            self._refuse(401, "Sign in, or send a valid key as `Authorization: Bearer KEY`.")

    def _refuse(self, status: int, message: str) -> None:
        if self._is_refused or self._disconnected or hasattr(self, "request_start"):
            return  # or the whole body is in, and its view answers
        self._is_refused = True
        spooled, self.content = self.content, io.BytesIO()
        _discard(spooled)
        self.requestHeaders.removeHeader(b"Expect")  # or Twisted would say "100 Continue"
        ours, openai = _REFUSALS[status]
        if self._route.startswith("v1/"):
            answer = Failure(status, message, code=openai).response()
        else:
            answer = failures.response(status, ours, message)
        answer["Content-Length"], answer["Connection"] = len(answer.content), "close"
        start = f"HTTP/1.1 {status} {answer.reason_phrase}\r\n".encode()
        self.transport.write(start + answer.serialize())
        self.channel.callLater(_LINGER_SECONDS, self.transport.abortConnection)


def _discard(file: IO[bytes]) -> None:
    with contextlib.suppress(OSError):  # closing writes what a full disk has just refused
        file.close()


class Handler(ASGIHandler):
    def __init__(self) -> None:
        super().__init__()
        self._in_one_thread = BaseHandler()
        self._in_one_thread.load_middleware()

    async def get_response_async(self, request: HttpRequest) -> HttpResponseBase:
        """Programs poll a reply. Django would open a connection for each poll, and change threads
        for each middleware, which together cost more than the view."""
        if request.method == "GET" and _POLLED.fullmatch(request.path_info):
            return await query(self._in_one_thread.get_response, request)
        return await super().get_response_async(request)

    async def read_body(self, receive: Callable[[], Awaitable[Any]]) -> IO[bytes]:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise RequestAborted
        file: IO[bytes] = message["file"]
        file.seek(0)
        return file


def install(factory: HTTPFactory) -> None:
    """Daphne has no setting for the class of its requests."""
    build = factory.buildProtocol

    def build_ours(address: object) -> Any:
        protocol = build(address)
        protocol.requestFactory = Request
        return protocol

    factory.buildProtocol = build_ours
