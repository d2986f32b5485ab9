"""Patterns that match in linear time, and that can tell when a match may be under way."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple, Self

import re2

from safety.folding import fold_character, is_plain

LOOK_BEHIND = 8  # bytes

# One piece of a valid RE2 pattern: quoted text, structure, or an atom that reads a character.
_PIECE = re.compile(
    r"""\\Q(?P<quoted>.*?)(?:\\E|\Z)
    | (?P<structure>\(\?[a-zA-Z-]*[:)] | \(\?P?<\w+> | [()|*+?] | \{\d+(?:,\d*)?\})
    | \[\^?\]?(?:\[:\^?\w+:\] | \\. | [^\]\\])*\]
    | \\[pPx]\{[^}]*\} | \\[pP]. | \\x.. | \\[0-7]{1,3} | \\. | .""",
    re.VERBOSE | re.DOTALL,
)


class PatternError(ValueError):
    """RE2 refuses the pattern."""


class View:
    """A text as UTF-8, folded or as written, with the way back to its own offsets."""

    def __init__(self, text: str, *, folded: bool):
        self._ends: list[int] | None = None
        if is_plain(text):
            self.data = text.encode()
        else:
            characters = map(fold_character, text) if folded else text
            pieces = [character.encode(errors="replace") for character in characters]
            self.data = b"".join(pieces)
            self._ends = list(accumulate(map(len, pieces)))

    def byte(self, offset: int) -> int:
        return self._ends[offset - 1] if self._ends and offset else offset

    def start(self, byte: int) -> int:
        return bisect_right(self._ends, byte) if self._ends else byte

    def end(self, byte: int) -> int:
        return bisect_left(self._ends, byte) + 1 if self._ends else byte


class Match(NamedTuple):
    context: int
    """Where the pattern began to read, which may be before what it found."""
    start: int
    end: int
    valid: bool


class Expression:
    """Finds the pattern's `group`, in the folded text unless told otherwise.

    `after` is a look-behind, which RE2 lacks, in Python's syntax. A stream holds back no text
    for it.
    """

    def __init__(
        self,
        pattern: str,
        *,
        group: int = 0,
        validate: Callable[[str], bool] | None = None,
        after: str = "",
        folded: bool = True,
        max_matches: int | None = None,
    ):
        self.folded = folded
        self.pattern = pattern
        self._group = group
        self._validate = validate
        self._after = re.compile(rf"(?:{after})\Z".encode()) if after else None
        self._max_matches = max_matches
        self._whole = _compile(pattern)

    @classmethod
    def any_of(cls, expressions: Sequence[Self]) -> Self:
        """To look for them all in one pass. They must read the same view."""
        pattern = "|".join(f"(?:{expression.pattern})" for expression in expressions)
        return cls(pattern, folded=expressions[0].folded)

    def occurs(self, view: View, offset: int) -> bool:
        return self._whole.search(view.data, view.byte(offset)) is not None

    def matches(self, view: View, offset: int = 0) -> Iterator[Match]:
        """After `max_matches`, the rest of the text counts as one."""
        position, count = view.byte(offset), 0
        while position < len(view.data) and (found := self._whole.search(view.data, position)):
            start, end = found.span(self._group)
            count += 1
            if self._max_matches and count > self._max_matches:
                end = len(view.data)
            if end > start:
                valid = not self._validate or self._validate(view.data[start:end].decode())
                if valid and self._after:
                    before = view.data[max(found.start() - LOOK_BEHIND, 0) : found.start()]
                    valid = self._after.search(before) is not None
                yield Match(view.start(found.start()), view.start(start), view.end(end), valid)
            position = max(end, start + 1)

    def undecided(self, view: View, offset: int) -> int:
        """The first offset from which more text could make or change a match."""
        return view.start(self.beginnings.search(view.data, view.byte(offset)).start())

    @cached_property
    def beginnings(self) -> Any:
        """Matches every beginning of a match that reaches the end of the text.

        RE2 has no partial matching, so each atom is given the choice of meeting the end instead.
        """

        def or_end(piece: re.Match[str]) -> str:
            if piece["structure"]:
                return piece[0]
            atoms = [piece[0]] if piece["quoted"] is None else map(literal, piece["quoted"])
            return "".join(rf"(?:{atom}|\z)" for atom in atoms)

        return _compile(rf"(?:{_PIECE.sub(or_end, self.pattern)})\z", capture=False)


def literal(character: str) -> str:
    return character if character.isalnum() else rf"\x{{{ord(character):x}}}"


def _compile(pattern: str, *, capture: bool = True) -> Any:
    options = re2.Options()
    options.log_errors = False
    options.never_capture = not capture
    options.max_mem = 64 << 20
    try:
        return re2.compile(pattern.encode(errors="replace"), options)
    except re2.error as error:
        cause = error.args[0]
        raise PatternError(
            cause.decode(errors="replace") if isinstance(cause, bytes) else cause
        ) from error
