"""What the gateway and a replica say to each other."""

import hashlib
import secrets
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pydantic_core import from_json, to_json

_PIECE_BYTES = 512  # of a plain prompt, which has no messages to be cut at
_KEPT_PREFIXES = 64


@dataclass(frozen=True)
class Affinity:
    """What a request may find cached. These are hashes, so a router keeps nobody's words."""

    home: bytes = b""  # the same for all of a person's requests. Empty: any replica will do
    prefixes: tuple[bytes, ...] = ()  # of the prompt, shortest first
    pinned: bool = False  # it needs the state of its home, however busy that is


@dataclass(frozen=True)
class ReplicaCall:
    method: str
    path: str
    body: bytes = b""
    affinity: Affinity = Affinity()
    as_admin: bool = False


@dataclass(frozen=True)
class ResponseHead:
    """The start of an engine's answer. Its body follows as bytes."""

    status: int
    headers: list[tuple[bytes, bytes]]

    @property
    def is_stream(self) -> bool:
        return any(value.startswith(b"text/event-stream") for _, value in self.headers)


def generation(path: str, body: bytes) -> ReplicaCall:
    """A malformed body is passed on as it is, for an engine to refuse in its own words."""
    try:
        fields = from_json(body, allow_inf_nan=False)
    except ValueError:
        fields = None
    if not isinstance(fields, dict):
        return ReplicaCall("POST", path, body)
    if fields.get("stream") and fields.get("seed") is None:
        # An engine would draw one itself, but then no other could write the same reply.
        body = body.rstrip()[:-1] + b',"seed":%d}' % secrets.randbits(63)
    salt = fields.get("cache_salt") or ""
    digest, prefixes = hashlib.blake2b(to_json(salt), digest_size=16), list[bytes]()
    person = digest.digest()
    for piece, is_own in _pieces(fields):
        digest.update(piece)
        if prefixes or is_own:
            prefixes.append(digest.digest())
    home = person if salt else b"".join(prefixes[:1])
    del prefixes[1 : 1 - _KEPT_PREFIXES]
    return ReplicaCall("POST", path, body, Affinity(home, tuple(prefixes)))


def _pieces(fields: dict[str, Any]) -> Iterator[tuple[bytes, bool]]:
    """Each with whether it begins a conversation, as a system prompt that all share does not."""
    if isinstance(messages := fields.get("messages"), list):
        for message in messages:
            yield to_json(message), isinstance(message, dict) and message.get("role") == "user"
    else:
        prompt = to_json(fields.get("prompt"))
        for end in range(_PIECE_BYTES, len(prompt), _PIECE_BYTES):
            yield prompt[end - _PIECE_BYTES : end], True
