"""A browser's socket, which notes when each piece of a reply arrives."""

import asyncio
import json
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any

from websockets.asyncio.client import ClientConnection, connect

from benchmarks.load.installation import Installation, Person

_BEAT_SECONDS = 10  # as in frontend/src/api/socket.ts
_DEADLINE_SECONDS = 900


@dataclass
class Heard:
    """Times are `time.monotonic()`."""

    sent_at: float
    acknowledged_at: float = 0
    text: str = ""
    arrivals: list[tuple[float, int]] = field(default_factory=list)  # and the text's length then
    waits: list[tuple[float, dict[str, Any]]] = field(default_factory=list)
    message: dict[str, Any] = field(default_factory=dict)  # the reply, once it has ended
    refusal: str = ""

    @property
    def first_token_seconds(self) -> float:
        return self.arrivals[0][0] - self.sent_at


class Tab:
    def __init__(self, connection: ClientConnection) -> None:
        self.connection = connection
        self.heard = Heard(0)  # of the latest message

    async def send(self, kind: str, **fields: object) -> None:
        await self.connection.send(json.dumps({"type": kind} | fields))

    async def ask(self, chat: str, content: str, **fields: object) -> Heard:
        heard = await self.try_asking(chat, content, **fields)
        if heard.message.get("status") != "complete" or heard.message["content"] != heard.text:
            raise SystemExit(f"A reply went wrong: {heard.refusal or heard.message}")
        return heard

    async def try_asking(self, chat: str, content: str, **fields: object) -> Heard:
        heard = self.heard = Heard(time.monotonic())
        await self.send("send", conversation_id=chat, content=content, **fields)
        async with asyncio.timeout(_DEADLINE_SECONDS):
            while not (heard.message or heard.refusal):
                event, now = json.loads(await self.connection.recv()), time.monotonic()
                match event["type"]:
                    case "sent":
                        heard.acknowledged_at = now
                    case "delta":
                        heard.text += event["text"]
                        heard.arrivals.append((now, len(heard.text)))
                    case "waiting" if event["waiting"]:
                        heard.waits.append((now, event["waiting"]))
                    case "message":
                        heard.message = event["message"]
                    case "error":
                        heard.refusal = event["message"]
        return heard

    async def stay(self) -> None:
        """As a tab that nobody looks at. It returns only by raising, if the socket closes."""
        while True:
            await asyncio.sleep(_BEAT_SECONDS)
            await self.send("ping")
            while json.loads(await self.connection.recv())["type"] != "pong":
                pass


@asynccontextmanager
async def opened(installation: Installation, person: Person) -> AsyncIterator[Tab]:
    async with connect(
        installation.socket_url,
        additional_headers={"Cookie": person.cookie},
        proxy=None,
        ping_interval=None,
        open_timeout=60,
        close_timeout=1,
        max_size=None,
    ) as connection:
        yield Tab(connection)
