"""Prompt lookup: proposes the tokens that followed the last time that the text ended this way."""

from dataclasses import dataclass

LONGEST_MATCH = 8


@dataclass(frozen=True)
class NgramMatch:
    matched: int  # how many of the last tokens were seen before; 0 if none
    tokens: list[int]


class NgramLookup:
    """Tokens are kept as the characters of a string, which Python can search at C's speed."""

    def __init__(self, tokens: list[int]) -> None:
        self._tokens = tokens
        self._text = ""

    def propose(self, count: int) -> NgramMatch:
        """What followed the latest of the longest matches."""
        self._text = text = self._text + "".join(map(chr, self._tokens[len(self._text) :]))
        matched, end = 0, len(text) - 1
        while matched < min(LONGEST_MATCH, len(text) - 1):
            # A longer match cannot end later than the shorter one did.
            found = text.rfind(text[-matched - 1 :], 0, end)
            if found < 0:
                break
            matched += 1
            end = found + matched
        if not matched:
            return NgramMatch(0, [])
        period = self._tokens[end : end + count]  # shorter only if the text is in a loop
        return NgramMatch(matched, (period * count)[:count])
