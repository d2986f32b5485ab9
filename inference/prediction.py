"""Follows a reply through the text that its caller expects, to propose what comes next there."""

from collections.abc import Iterable

LONGEST_RUN = 16
_SURE_RUN = 4  # tokens in a row that show where the reply is


class Prediction:
    """Tokens are kept as the characters of a string, which Python can search at C's speed."""

    def __init__(self, tokens: Iterable[int]) -> None:
        self.text = "".join(map(chr, tokens))


class PredictionCursor:
    """One reply's place in a prediction."""

    def __init__(self, prediction: Prediction) -> None:
        self.followed = 0  # how many tokens of the reply it has been given
        self.run = _SURE_RUN  # how many of the last agree; a reply is likely to start as predicted
        self._text = prediction.text
        self._recent = ""
        self._place = self._last_sure = 0
        self._foretold: set[int] = set()

    @property
    def accepted(self) -> int:
        """How many of the prediction's tokens came when they were next."""
        return len(self._foretold)

    @property
    def rejected(self) -> int:
        return len(self._text) - self.accepted

    def propose(self, count: int) -> list[int]:
        return list(map(ord, self._text[self._place : self._place + count])) if self.run else []

    def follow(self, token: int) -> None:
        self.followed += 1
        self._recent = (self._recent + chr(token))[-LONGEST_RUN:]
        if self.run and self._text.startswith(chr(token), self._place):
            self._foretold.add(self._place)
            self._place, self.run = self._place + 1, min(self.run + 1, LONGEST_RUN)
        else:
            self._find_place()
        if self.run >= _SURE_RUN:
            self._last_sure = self._place

    def _find_place(self) -> None:
        """The longest match of the reply's end: the next from where it left, or else the last."""
        for run in range(min(self.run + 1, len(self._recent)), 0, -1):
            ending, start = self._recent[-run:], max(self._last_sure - run + 1, 0)
            found = self._text.find(ending, start)
            if found < 0:
                found = self._text.rfind(ending, 0, self._last_sure)
            if found >= 0:
                self._place, self.run = found + run, run
                return
        self.run = 0
