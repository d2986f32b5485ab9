"""What a client that reads slowly may cost. Left alone, Daphne buffers all that it is given."""

import asyncio
import logging
from typing import Any

from daphne.server import Server

logger = logging.getLogger(__name__)

SOCKET_BACKLOG = 2 << 20  # characters
STALL_SECONDS = 120
_POLL_SECONDS = 0.005
_LONGEST_POLL_SECONDS = 0.25


class PacedServer(Server):  # type: ignore[misc]
    """Responses and sound wait for their reader. A chat's socket is dropped, and its tab resumes.

    Twisted sets a transport's `producerPaused` from when it holds 64 KB until it has sent them all.
    """

    async def handle_reply(self, protocol: Any, message: dict[str, Any]) -> None:
        if message["type"] == "http.response.body" or message.get("bytes"):
            await self._wait_for_reader(protocol)
        elif message["type"] == "websocket.send" and self._is_open(protocol):
            self._limit_backlog(protocol, len(message.get("text") or ""))
        await super().handle_reply(protocol, message)

    def _is_open(self, protocol: Any) -> bool:
        return protocol in self.connections and "disconnected" not in self.connections[protocol]

    async def _wait_for_reader(self, protocol: Any) -> None:
        waited = 0.0
        while self._is_open(protocol) and protocol.transport.producerPaused:
            if waited > STALL_SECONDS:
                self._drop(protocol)
            pause = min(_POLL_SECONDS + waited / 4, _LONGEST_POLL_SECONDS)
            await asyncio.sleep(pause)
            waited += pause

    def _limit_backlog(self, socket: Any, size: int) -> None:
        details = self.connections[socket]
        if not socket.transport.producerPaused:
            details["backlog"] = 0
        elif details.setdefault("backlog", 0) > SOCKET_BACKLOG:
            self._drop(socket)
        else:
            details["backlog"] += size

    def _drop(self, protocol: Any) -> None:
        logger.info("A connection was dropped, since its client had stopped reading.")
        protocol.transport.abortConnection()
        self.protocol_disconnected(protocol)
