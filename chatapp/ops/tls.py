"""HTTPS in the web process itself. Plain HTTP to the same port is told where to go."""

import re
from pathlib import Path
from typing import Any

from OpenSSL import SSL
from twisted.protocols.tls import BufferingTLSTransport, TLSMemoryBIOFactory

_HANDSHAKE = b"\x16"  # the first byte of every TLS connection
_PAGE_REQUEST = re.compile(rb"(?:GET|HEAD) (/[!-~]*) HTTP/")
_HOST = re.compile(rb"\r\nhost: *([\w.:\[\]-]+)\r\n", re.IGNORECASE)
_SECRET = re.compile(rb"\r\nauthorization:", re.IGNORECASE)
_ADVICE = b"This Hearth serves HTTPS. Use https:// in place of http://, with the same port.\n"


class _Context:
    def __init__(self, pem: Path) -> None:
        self._context = SSL.Context(SSL.TLS_SERVER_METHOD)
        self._context.set_min_proto_version(SSL.TLS1_2_VERSION)
        self._context.set_cipher_list(b"ECDHE+AESGCM:ECDHE+CHACHA20")
        self._context.use_certificate_chain_file(str(pem))
        self._context.use_privatekey_file(str(pem))

    def getContext(self) -> SSL.Context:  # noqa: N802
        return self._context


class _Connection(BufferingTLSTransport):
    _has_begun = False

    def dataReceived(self, data: bytes) -> None:  # noqa: N802
        if self._has_begun or data.startswith(_HANDSHAKE):
            self._has_begun = True
            super().dataReceived(data)  # type: ignore[no-untyped-call]
            return
        plain: Any = self.transport
        plain.write(answer_to_plain(data))
        plain.unregisterProducer()  # or closing would wait for it
        plain.loseConnection()


def answer_to_plain(request: bytes) -> bytes:
    """A browser is redirected. A program is refused, or it would go on sending its key unseen."""
    page, host = _PAGE_REQUEST.match(request), _HOST.search(request)
    start = b"400 Bad Request"
    if page and host and not _SECRET.search(request):
        start = b"307 Temporary Redirect\r\nLocation: https://%s%s" % (host[1], page[1])
    headers = b"Content-Type: text/plain\r\nContent-Length: %d\r\nConnection: close" % len(_ADVICE)
    return b"HTTP/1.1 %s\r\n%s\r\n\r\n%s" % (start, headers, _ADVICE)


def wrap(http_factory: Any, pem: Path) -> TLSMemoryBIOFactory:
    http_factory.acceptableProtocols = lambda: [b"http/1.1"]  # all that `intake` can bound
    context: Any = _Context(pem)
    factory = TLSMemoryBIOFactory(context, False, http_factory)
    factory.protocol = _Connection
    return factory
