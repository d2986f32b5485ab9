"""Ends a reply that has fallen into a loop, which would otherwise fill the whole context."""

from chatapp.base.errors import RefusalError
from chatapp.tools.calculator.figures import values_in

_SHORTEST_LOOP = 2000  # characters in all: more than rules, tables and refrains repeat
_FEWEST_ROUNDS = 5
_LONGEST_ROUND = 2000
_KEPT = _SHORTEST_LOOP + _FEWEST_ROUNDS * _LONGEST_ROUND
_BETWEEN_LOOKS = 200
_LONGEST_MESSAGE = 4000  # that is read for a number of times


class LoopError(RefusalError):
    """The text so far is kept, so one who wanted the repetition can have it go on."""

    def __init__(self) -> None:
        super().__init__(
            "The model kept repeating itself, so it was stopped. "
            "Regenerate the reply, or retry to let it go on."
        )


class LoopGuard:
    def __init__(self, message: str = "", accepted: str = "") -> None:
        """`accepted` is what the person had seen of the reply when they asked for more."""
        self._message, self._accepted = message[:_LONGEST_MESSAGE], accepted[-_KEPT:]
        self._tail, self._unseen, self._length = "", "", 0

    def feed(self, text: str) -> None:
        """Raises LoopError."""
        self._unseen += text
        self._length += len(text)
        if len(self._unseen) >= _BETWEEN_LOOKS:
            self._tail, self._unseen = (self._tail + self._unseen)[-_KEPT:], ""
            if (repeated := _round_of(self._tail)) and not self._is_wanted(repeated):
                raise LoopError

    def _is_wanted(self, repeated: str) -> bool:
        """The person let it go on, or gave its words and a number of times not yet passed."""
        if repeated * (_FEWEST_ROUNDS - 1) in self._accepted:
            return True
        times = max(values_in(self._message), default=0)
        if self._length > times * len(repeated) + _SHORTEST_LOOP:
            return False
        words, asked = _letters(repeated), _letters(self._message)
        return not words or any(words[at:] + words[:at] in asked for at in range(len(words)))


def _round_of(text: str) -> str:
    """What it ends by repeating, or ""."""
    start = len(text) - _SHORTEST_LOOP
    if start <= 0:
        return ""
    earlier = text.rfind(text[start:], max(start - _LONGEST_ROUND, 0), -1)
    repeated = text[earlier - start :] if earlier >= 0 else ""
    return repeated if text.endswith(repeated * _FEWEST_ROUNDS) else ""


def _letters(text: str) -> str:
    return "".join(filter(str.isalpha, text)).casefold()
