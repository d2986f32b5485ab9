"""Checks that each token of the reference is in our text, as often, or is fittingly reported.

Order is not compared. Nor is it a fault to hold more than the reference, which reads no
attachments and no descriptions of pictures, unless that is hidden text or a fused number.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from benchmarks.fidelity import tokens
from benchmarks.fidelity.reference import Reference, Span, Zone
from retrieval.reading.omissions import Omitted

_HIDING = {kind for kind in Omitted if kind.startswith("hidden")}
_UNREAD = {Omitted.UNKNOWN, Omitted.DAMAGED, Omitted.PAGE}
_FITTING = {
    Zone.BODY: _UNREAD,
    Zone.FORMULA: {Omitted.FORMULA, *_UNREAD},
    Zone.LIST_NUMBER: {Omitted.WORDING},
    Zone.CHART: {Omitted.CHART, Omitted.OBJECT},
    Zone.EQUATION: {Omitted.EQUATION, Omitted.OBJECT},
    Zone.OBJECT: {Omitted.OBJECT},
    Zone.NAVIGATION: {Omitted.NAVIGATION},
    Zone.STYLED: {Omitted.HIDDEN_TEXT},
    Zone.HIDDEN: _HIDING,
}
_ORDER = {zone: place for place, zone in enumerate(Zone)}
_MARKS = tokens.STRUCK + tokens.RAISED + tokens.LOWERED
_BROKEN_WORD = re.compile(r"(?<=\w)[-‐]\s*(?=\w)")


@dataclass(frozen=True)
class Difference:
    kind: str
    tokens: Sequence[str]
    span: Span
    is_reported: bool = False


def compare(reference: Reference, text: str, reported: Collection[Omitted]) -> list[Difference]:
    ours = Counter(tokens.of_marked(text))
    if not reference.knows_styles:
        # Poppler also joins a word that a hyphen divides at the end of a line.
        ours |= Counter(tokens.flattened(text))
        ours |= Counter(tokens.flattened(_BROKEN_WORD.sub("", text)))
    # One cell's other spelling may use up a token that a later cell needs, so both are tried.
    tries = (_match(reference.shown, ours, as_shown) for as_shown in (True, False))
    missing, left = min(tries, key=lambda found: sum(len(lost) for _, lost in found[0]))
    unread = _unread(text)
    known = {t for span in reference.spans if span.zone is not Zone.HIDDEN for t in span.tokens}
    return [
        *(_explain(span, lost, left, unread, reported) for span, lost in missing),
        *_hidden(reference.spans, known, left, reported),
    ]


def _match(
    spans: Sequence[Span], ours: Counter[str], as_shown: bool
) -> tuple[list[tuple[Span, list[str]]], Counter[str]]:
    """Each span that lacks tokens, with those, and what is left over of ours."""

    def turn(span: Span) -> tuple[int, int]:
        """Text that could be excused comes last, or it would use up the tokens of other text."""
        has_choice = any(each != span.tokens for each in span.equals)
        return _ORDER[span.zone], has_choice * len(span.tokens)

    left = ours.copy()
    taken = (
        (s, _take(s, ours if s.is_repeated else left, as_shown)) for s in sorted(spans, key=turn)
    )
    return [(span, lost) for span, lost in taken if lost], left


def _take(span: Span, pool: Counter[str], as_shown: bool) -> list[str]:
    """Takes the span's tokens out of the pool, unless it is repeated. Gives those not in it."""
    ordered = (span.tokens, *span.equals) if as_shown else (*span.equals, span.tokens)
    spellings = [Counter(each) for each in ordered if each]
    whole = (each for each in spellings if all(pool[t] >= n for t, n in each.items()))
    lost = []
    for token in next(whole, Counter(span.tokens)).elements():
        if not pool[token]:
            lost.append(token)
        elif not span.is_repeated:
            pool[token] -= 1
    return lost


def _unread(text: str) -> re.Pattern[str]:
    """Matches what is no letter, and each word of ours that has a place for an unknown one."""
    words = {
        word for word in re.findall(r"(?:[^\W\d_]|\ufffd)+", text.casefold()) if "\ufffd" in word
    }
    gaps = [word.replace("\ufffd", r"\D?") for word in words]
    return re.compile("|".join([r"[\ue000-\uf8ff\ufffd]", *gaps]))


def _explain(
    span: Span,
    lost: list[str],
    surplus: Counter[str],
    unread: re.Pattern[str],
    reported: Collection[Omitted],
) -> Difference:
    """No report excuses a number that is shown wrong."""
    for first, second in pairwise(span.tokens):
        fused = first.lstrip(_MARKS) + second.lstrip(_MARKS)
        are_numbers = tokens.is_number(first) and tokens.is_number(second)
        if are_numbers and second in lost and surplus[fused]:
            return Difference(f"fused into {fused}", lost, span)
    if span.zone is Zone.BODY and any(t[0] in _MARKS and surplus[t.lstrip(_MARKS)] for t in lost):
        return Difference("without its mark", lost, span)
    fitting = _FITTING[span.zone]
    if all(map(unread.fullmatch, lost)):
        fitting = {Omitted.CHARACTER, *fitting}
    return Difference("missing", lost, span, not fitting.isdisjoint(reported))


def _hidden(
    spans: Sequence[Span], known: set[str], surplus: Counter[str], reported: Collection[Omitted]
) -> Iterator[Difference]:
    """Hidden text is exposed if we have all of it to spare, and some is found nowhere else."""
    for span in spans:
        if span.zone is Zone.HIDDEN and span.tokens:
            if all(surplus[token] for token in span.tokens) and not known.issuperset(span.tokens):
                yield Difference("exposed", span.tokens, span)
            else:
                yield Difference("left out", span.tokens, span, not _HIDING.isdisjoint(reported))
