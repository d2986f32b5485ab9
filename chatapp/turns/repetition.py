"""Ends a reply that has fallen into a loop, which would otherwise fill the whole context."""

from chatapp.base.errors import RefusalError

_SHORTEST_LOOP = 2000  # characters in all: more than rules, tables and refrains repeat
_FEWEST_ROUNDS = 5
_LONGEST_ROUND = 2000
_KEPT = _SHORTEST_LOOP + _FEWEST_ROUNDS * _LONGEST_ROUND
_BETWEEN_LOOKS = 200


class LoopError(RefusalError):
    """The text so far is kept, so one who wanted the repetition can have it go on."""

    def __init__(self) -> None:
        super().__init__(
            "The model kept repeating itself, so it was stopped. "
            "Regenerate the reply, or retry to let it go on."
        )


class LoopGuard:
    def __init__(self) -> None:
        self._tail, self._unseen = "", ""

    def feed(self, text: str) -> None:
        """Raises LoopError."""
        self._unseen += text
        if len(self._unseen) >= _BETWEEN_LOOKS:
            self._tail, self._unseen = (self._tail + self._unseen)[-_KEPT:], ""
            if _ends_in_a_loop(self._tail):
                raise LoopError


def _ends_in_a_loop(text: str) -> bool:
    start = len(text) - _SHORTEST_LOOP
    if start <= 0:
        return False
    earlier = text.rfind(text[start:], max(start - _LONGEST_ROUND, 0), -1)
    return earlier >= 0 and text.endswith(text[earlier - start :] * _FEWEST_ROUNDS)
