"""Joins a stream that broke to a second run of the same seeded request.

The second run writes the reply from its start, in chunks that may be cut differently. What the
client already has is compared and left out, so it sees one stream, whatever the request asked for.
"""

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any

Json = dict[str, Any]
_Lane = tuple[object, ...]  # names something that grows: a choice's text, or a call's arguments

_DATA = b"data: {"
_END = b"\n\n"


class DivergedError(Exception):
    """The second run has not written what the first did, as can happen on a GPU."""


class Splice:
    def __init__(self) -> None:
        self._sent: list[bytes] = []  # read only if the stream breaks
        self._unfinished = b""
        self._head: Json = {}
        self._told: dict[_Lane, list[Any]] = {}
        self._repeated = Counter[_Lane]()
        self._told_usage = False

    def feed(self, data: bytes) -> bytes:
        """What to send of a run's next bytes. That is only ever whole events."""
        whole, end, self._unfinished = (self._unfinished + data).rpartition(_END)
        news = whole + end
        if self._told and news:
            news = b"".join(map(self._news_in, whole.split(_END)))
        self._sent.append(news)
        return news

    def start_again(self) -> None:
        self._unfinished, self._told, self._repeated = b"", {}, Counter()
        for event in b"".join(self._sent).split(_END):
            if event.startswith(_DATA):
                chunk = json.loads(event.removeprefix(b"data:"))
                self._head = {name: chunk[name] for name in ("id", "created") if name in chunk}
                self._told_usage |= bool(chunk.get("usage"))
                for choice in chunk.get("choices", ()):
                    for lane, holder, field in _lanes(choice):
                        self._told.setdefault(lane, []).extend(holder[field])

    @property
    def has_ended(self) -> bool:
        last = next(filter(None, reversed(self._sent)), b"").removesuffix(_END).rpartition(_END)[2]
        return last.startswith((b"data: [DONE]", b'data: {"error"'))

    def _news_in(self, event: bytes) -> bytes:
        if not event.startswith(_DATA):  # a comment on its progress would now be a step back
            return b"" if event.startswith(b":") else event + _END
        chunk = json.loads(event.removeprefix(b"data:"))
        if "choices" not in chunk:
            return event + _END
        if chunk.get("usage") and self._told_usage:
            return b""
        if chunk["choices"] and not any([self._trim(choice) for choice in chunk["choices"]]):  # noqa: C419
            return b""
        return b"data: " + json.dumps(chunk | self._head, separators=(",", ":")).encode() + _END

    def _trim(self, choice: Json) -> bool:
        """Cut what the client has, and say whether anything is left."""
        has_news = False
        for lane, holder, field in list(_lanes(choice)):
            value, start = holder[field], self._repeated[lane]
            known = self._told.get(lane, [])[start : start + len(value)]
            if list(value[: len(known)]) != known:
                raise DivergedError
            self._repeated[lane] += len(known)
            holder[field] = value[len(known) :]
            has_news |= bool(holder[field])
        owed = (lane for lane, told in self._told.items() if self._repeated[lane] < len(told))
        if has_news and any(lane[0] == choice["index"] for lane in owed):
            raise DivergedError
        for call in choice.get("delta", {}).get("tool_calls", ()):
            if call["function"].get("name") == "":  # the client knows this call, by another id
                del call["id"], call["type"], call["function"]["name"]
        return has_news


def _lanes(choice: Json) -> Iterator[tuple[_Lane, Json, str]]:
    """Each string or list that a chunk adds to, with the object and field that hold it."""
    delta = choice.get("delta", {})
    holders: list[tuple[object, Json]] = [
        ("choice", choice),
        ("delta", delta),
        ("logprobs", choice.get("logprobs") or {}),
        *((call["index"], call["function"]) for call in delta.get("tool_calls", ())),
    ]
    for name, holder in holders:
        for field, value in holder.items():
            if value and isinstance(value, str | list) and field != "tool_calls":
                yield (choice["index"], name, field), holder, field
