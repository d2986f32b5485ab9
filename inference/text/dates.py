"""Keeps the date at the top of a chat's prompt from changing at midnight.

A template that writes today's date would give every open chat a new prefix. So a chat keeps the
date that it began with, and the first message of each later day carries that day's. Only hashes
are remembered, and only in memory: the prefix cache does not outlive the process either.
A client that knows its person's date gives `chat_date` instead, and none of this applies.
"""

import hashlib
import threading
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime

from inference.text.template import Turn

_REMEMBERED = 1 << 15  # requests


def now() -> datetime:
    return datetime.now().astimezone()


@dataclass(frozen=True)
class Dating:
    began: datetime
    changes: tuple[tuple[int, date], ...] = ()  # each later day, and the turn that tells of it

    @property
    def latest(self) -> date:
        return self.changes[-1][1] if self.changes else self.began.date()

    def annotate(self, turns: Sequence[Turn]) -> list[Turn]:
        dated = list(turns)
        for index, day in self.changes:
            note = f"\n\n(Today's date is now {day.isoformat()}.)"
            dated[index] = dated[index] | {"content": dated[index]["content"] + note}
        return dated


class ChatDates:
    def __init__(self) -> None:
        self._known: OrderedDict[bytes, Dating] = OrderedDict()
        self._lock = threading.Lock()

    def of(self, turns: Sequence[Turn], salt: str, *, new_reply: bool) -> Dating:
        """A chat is known by its turns so far, and only to requests with the same salt."""
        today, roles = now(), [turn["role"] for turn in turns]
        if "user" not in roles:
            return Dating(today)
        digest, keys = hashlib.sha256(repr(salt).encode()), []
        for turn in turns:
            digest.update(repr(turn).encode())
            keys.append(digest.digest())

        with self._lock:
            known = next((key for key in reversed(keys) if key in self._known), None)
            dating = self._known[known] if known else Dating(today)
            is_resumed = not new_reply and (known == keys[-1] or roles[-1] == "assistant")
            if dating.latest != today.date() and not is_resumed:
                last = len(turns) - 1
                if roles[last] in ("user", "tool") and "assistant" in roles:
                    earlier = (change for change in dating.changes if change[0] < last)
                    dating = Dating(dating.began, (*earlier, (last, today.date())))
                else:
                    dating = Dating(today)
            self._known[keys[-1]] = dating
            self._known.move_to_end(keys[-1])
            if len(self._known) > _REMEMBERED:
                self._known.popitem(last=False)
        return dating
