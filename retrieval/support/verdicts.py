"""Whether one window bears one claim out, by the entailment model and a check of its figures."""

import re
from collections.abc import Callable
from decimal import Decimal
from enum import Enum
from itertools import product

from retrieval.support.entailment import Reading
from retrieval.support.figures import figures, follows, replaced
from retrieval.support.windows import Passage
from retrieval.terms import terms

Read = Callable[[str, str], Reading]

# In log-odds, fitted on the tuning part of benchmarks/citations.
_CERTAIN = 4.5
_SURE = 2.0
_MARGIN = 3.0  # over contradiction, which is enough if the claim's words or figures are there
_POSSIBLE = -3.0
_OPPOSED = 0.5
_RIVAL_LEAD = 0.3

_DENIED = 3.0  # a contradiction that is 95% sure
_RIVALS = 2
_FEW_WORDS = 0.6
_NOTHING = "The weather was mild."
_CODE = re.compile(r"(?<![A-Za-z0-9])([A-Z]+)-?([0-9]+)(?![A-Za-z0-9])")


class Verdict(Enum):
    SUPPORTS = "supports"
    LIKELY = "likely"  # it will do, unless a better judge says no
    DOUBTFUL = "doubtful"
    REFUSED = "refused"  # it says otherwise, or nothing
    CONTRADICTS = "contradicts"  # it says otherwise, and clearly of the same matter

    @property
    def is_yes(self) -> bool:
        return self in (Verdict.SUPPORTS, Verdict.LIKELY)


def verdict(read: Read, source: Passage, window: str, claim: str, question: str = "") -> Verdict:
    found = _as_read(read, source, window, claim, question)
    return Verdict.DOUBTFUL if found.is_yes and _names_another_code(claim, source) else found


def of_copy(read: Read, source: Passage, window: str, claim: str) -> Verdict:
    """The window has the claim word for word, but after words that may reverse it."""
    reading = read(_frame(source) + window, claim)
    if reading.contradicts > reading.follows:
        return Verdict.REFUSED
    return Verdict.SUPPORTS if reading.follows > _CERTAIN else Verdict.LIKELY


def _as_read(read: Read, source: Passage, window: str, claim: str, question: str) -> Verdict:
    frame = _frame(source)
    premise, asked = frame + window, f"{question} {claim}".strip()
    reading = read(premise, asked)
    held, claimed = set(figures(window)), set(figures(claim))
    missing = claimed - held - set(figures(frame))
    spare, shared = held - claimed, _share(claim, window)
    is_worked_out = claimed & held and any(follows(f, held | claimed - {f}) for f in missing)

    def with_figure(old: Decimal, new: Decimal) -> float:
        return read(premise, replaced(asked, old, new)).follows

    # The window lacks a figure, and has another with which the claim would hold.
    to_hold = max(_SURE, reading.follows + _RIVAL_LEAD)
    if not is_worked_out and any(with_figure(*swap) > to_hold for swap in _swaps(missing, spare)):
        return Verdict.CONTRADICTS
    if reading.follows < _POSSIBLE or reading.contradicts > _OPPOSED:
        if is_worked_out:
            return Verdict.DOUBTFUL
        # The model finds a contradiction in a sentence about something else, too.
        is_denied = reading.contradicts > _DENIED and shared >= _FEW_WORDS
        return Verdict.CONTRADICTS if is_denied else Verdict.REFUSED

    has_its_figures = bool(claimed & held) and not missing
    is_likely = reading.follows > max(0, reading.contradicts + _MARGIN)
    if reading.follows < _SURE and not (is_likely and (shared == 1 or has_its_figures)):
        return Verdict.DOUBTFUL
    is_unlike = shared < _FEW_WORDS and not has_its_figures
    if is_unlike and read(frame + _NOTHING, claim).follows > _SURE:  # "The document says so."
        return Verdict.REFUSED

    # A figure that is not there may be written in words. Then the next one must not do as well.
    if len(missing) > _RIVALS or any(with_figure(f, f + 1) > 0 for f in sorted(missing)):
        return Verdict.DOUBTFUL
    # One that is there may belong to something else, and its neighbour then fits better.
    swaps = _swaps(claimed & held, spare)
    if any(with_figure(*swap) > reading.follows + _RIVAL_LEAD for swap in swaps):
        return Verdict.REFUSED
    if missing:  # which the small model alone is never certain of
        return Verdict.DOUBTFUL if spare else Verdict.LIKELY
    return Verdict.SUPPORTS if reading.follows > _CERTAIN else Verdict.LIKELY


def _names_another_code(claim: str, source: Passage) -> bool:
    """The small model may take a passage on errors E3 and E5 for one on E9."""
    held = set(_CODE.findall(f"{source.title.upper()} {source.text}"))
    series = {letters for letters, _ in held}
    return any(code[0] in series and code not in held for code in _CODE.findall(claim))


def _swaps(own: set[Decimal], rivals: set[Decimal]) -> list[tuple[Decimal, Decimal]]:
    """The few pairs that lie nearest."""
    pairs = product(sorted(own), sorted(rivals))
    return sorted(pairs, key=lambda pair: abs(pair[0] - pair[1]) / sum(pair))[:_RIVALS]


def _share(text: str, window: str) -> float:
    """Of its words, that the window has."""
    words = set(terms(text))
    return len(words & set(terms(window))) / len(words) if words else 1


def _frame(source: Passage) -> str:
    """Without it, "According to the handbook, ..." follows from nothing, in any language."""
    page = f", page {source.page}" if source.page else ""
    return f"According to the provided document ({source.title[-60:]}{page}), the text states: "
