"""People who chat and upload, carry on as the browser does, and note what they were promised."""

import json
import os
import random
import socket
import threading
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from uuid import uuid4

import httpx
from websockets.exceptions import WebSocketException

from chatapp.base.text import utf16_length
from tests.support.app import Api
from tests.support.scripted_engine import DEADLINE

# Each person's messages and files name one pet, which the model repeats and would never invent.
PETS = ("Zorblat", "Quixmo", "Vrendly", "Plimjax", "Krobnik", "Yulvop")
_TOPICS = ("the sea", "a garden", "the snow", "a train", "the moon", "a kitchen")
_MAX_TOKENS = 48
_MESSAGES_IN_A_CHAT = 3
_PAUSE_SECONDS = 0.3
_CONTEXT = 8192  # of the drill's model
_TOKENS_A_DAY = 24  # of a diary, at least


@dataclass
class Exchange:
    chat: str
    content: str
    file_ids: list[str]
    stops: bool  # at the reply's first words
    id: str = field(default_factory=lambda: str(uuid4()))
    reply_id: str | None = None  # once the message is acknowledged
    text: str = ""  # the reply, put together from what was streamed
    status: str | None = None  # once it has ended
    misplaced: int = 0  # pieces of text that did not join what came before


@dataclass
class Ledger:
    pet: str
    exchanges: list[Exchange] = field(default_factory=list)
    uploads: dict[str, bytes] = field(default_factory=dict)  # those acknowledged, by id
    heard: list[str] = field(default_factory=list)  # every event of every socket
    setbacks: Counter[str] = field(default_factory=Counter)


class RefusedError(Exception):
    """Hearth said no, and the person tries again."""


class Person(threading.Thread):
    def __init__(self, pet: str, key: str, urls: Sequence[str], seed: int) -> None:
        super().__init__(name=pet, daemon=True)
        self.ledger = Ledger(pet)
        options = {"headers": {"Authorization": f"Bearer {key}"}, "timeout": DEADLINE}
        self.clients = [Api(base_url=url, trust_env=False, **options) for url in urls]
        self.may_begin = threading.Event()  # another exchange
        self.is_busy = False
        self.is_leaving = False
        self.last_text_at = 0.0
        self.misses_next_receipt = False
        # Two generators, so that what is said does not depend on how often a try fails.
        self._script, self._dice = random.Random(f"{seed}{pet}"), random.Random(f"{pet}{seed}")
        self._connection: Any = None

    def run(self) -> None:
        while not self.is_leaving:
            self.is_busy = True  # first, so that whoever clears `may_begin` cannot miss it
            if self.may_begin.is_set():
                self._take_turn()
            else:
                self.is_busy = False
                self.may_begin.wait(_PAUSE_SECONDS)

    def drop_socket(self) -> None:
        """With no goodbye, as when a network fails."""
        if connection := self._connection:
            with suppress(OSError):
                connection.socket.shutdown(socket.SHUT_RDWR)

    def _take_turn(self) -> None:
        done, pet, script = self.ledger.exchanges, self.ledger.pet, self._script
        chat = done[-1].chat if len(done) % _MESSAGES_IN_A_CHAT else str(uuid4())
        content = f"{len(done)}. Write a story about my cat {pet} and {script.choice(_TOPICS)}."
        exchange = Exchange(chat, content, [], stops=script.random() < 0.15)
        file = self._diary(script.choice([1, 1, _long_diary()])) if script.random() < 0.25 else None
        done.append(exchange)
        while exchange.status is None and not self.is_leaving:
            client = self._dice.choice(self.clients)
            try:
                if exchange.reply_id is None:
                    self._prepare(client, exchange, file)
                with client.socket() as tab:
                    self._connection = tab.connection
                    self._follow(client, exchange)
            except RefusedError as refusal:
                self.ledger.setbacks[str(refusal)] += 1
                time.sleep(_PAUSE_SECONDS)
            except (OSError, httpx.TransportError, WebSocketException):
                self.ledger.setbacks["connection lost"] += 1
                time.sleep(_PAUSE_SECONDS)

    def _diary(self, days: int) -> bytes:
        entry = "Day {}. My cat {} slept by the stove, ate a sardine and watched the {} birds.\n\n"
        counts = [self._script.randrange(1000) for _ in range(days)]
        lines = [entry.format(day, self.ledger.pet, count) for day, count in enumerate(counts)]
        return "".join(lines).encode()

    def _prepare(self, client: Any, exchange: Exchange, file: bytes | None) -> None:
        _accepted(client.post("api/conversations", json={"id": exchange.chat}))
        if file and not exchange.file_ids:
            stored = _accepted(client.post("api/files", files={"file": ("diary.txt", file)}))
            self.ledger.uploads[stored["id"]] = file
            exchange.file_ids.append(stored["id"])

    def _follow(self, client: Any, exchange: Exchange) -> None:
        if exchange.reply_id:
            self._say("watch", message_id=exchange.reply_id, offset=utf16_length(exchange.text))
        else:
            message = {"id": exchange.id, "content": exchange.content, "max_tokens": _MAX_TOKENS}
            self._say("send", conversation_id=exchange.chat, file_ids=exchange.file_ids, **message)
        while exchange.status is None and not self.is_leaving:
            with suppress(TimeoutError):
                self.ledger.heard.append(event := self._connection.recv(1))
                self._take(client, exchange, json.loads(event))

    def _take(self, client: Any, exchange: Exchange, event: dict[str, Any]) -> None:
        match event:
            case {"type": "sent"} if self.misses_next_receipt:
                self.misses_next_receipt = False
                raise ConnectionError
            case {"type": "sent", "reply_id": reply_id}:
                exchange.reply_id = reply_id
            case {"type": "delta", "offset": offset, "text": text}:
                exchange.misplaced += offset != utf16_length(exchange.text)
                exchange.text += text
                self.last_text_at = time.monotonic()
                if exchange.stops:
                    self._say("stop", message_id=exchange.reply_id)
            case {"type": "message", "message": {"status": "failed", "error": error}}:
                _accepted(client.post(f"api/messages/{exchange.reply_id}/continue"))  # Retry
                raise RefusedError(f"Retry: {error}")
            case {"type": "message", "message": {"status": status}}:
                exchange.status = status
            case {"type": "error", "code": code}:
                raise RefusedError(code)

    def _say(self, kind: str, **fields: object) -> None:
        self._connection.send(json.dumps({"type": kind} | fields))


def _long_diary() -> int:
    """Days enough to be too long for the prompt, so that it is searched or read in parts."""
    context = int(os.environ.get("HEARTH_CONTEXT") or _CONTEXT)
    return context // 2 // _TOKENS_A_DAY + 1


def _accepted(response: httpx.Response) -> Any:
    if not response.is_success:
        is_ours = "json" in response.headers.get("Content-Type", "")
        raise RefusedError(response.json()["code"] if is_ours else f"HTTP {response.status_code}")
    return response.json()
