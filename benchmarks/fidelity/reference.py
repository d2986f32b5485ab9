"""What an independent program shows of a file."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum
from itertools import groupby

from benchmarks.fidelity import tokens
from benchmarks.fidelity.tokens import Stretch


class Zone(Enum):
    """Where text stands. That decides which report accounts for its absence."""

    BODY = "text"
    FORMULA = "formula's result"
    LIST_NUMBER = "list number"
    CHART = "chart"
    EQUATION = "equation"
    OBJECT = "embedded object"
    STYLED = "text that a style sheet may hide"
    NAVIGATION = "menu"
    HIDDEN = "hidden"
    OPTIONAL = "neither shown nor hidden"


@dataclass(frozen=True, slots=True)
class Span:
    """A paragraph or a cell."""

    text: str
    tokens: Sequence[str]
    zone: Zone = Zone.BODY
    equals: Sequence[Sequence[str]] = ()
    """Other spellings: a cell's date in ISO 8601, or its number without rounding."""
    is_repeated: bool = False
    """As a footer is on each page. It is enough to have its tokens once."""


@dataclass(frozen=True)
class Reference:
    spans: Sequence[Span]
    knows_styles: bool = True
    """Poppler prints 10⁶ as 106, so there our text may match with its marks or without."""

    @property
    def shown(self) -> list[Span]:
        return [span for span in self.spans if span.zone not in (Zone.HIDDEN, Zone.OPTIONAL)]


def span_of(stretches: Iterable[Stretch], zone: Zone, is_repeated: bool = False) -> Span:
    whole = [
        Stretch("".join(stretch.text for stretch in alike), *style)
        for style, alike in groupby(
            (stretch for stretch in stretches if stretch.text),
            lambda stretch: (stretch.script, stretch.is_struck),
        )
    ]
    text = "".join(f"{s.script}({s.text})" if s.script else s.text for s in whole)
    found = [token for stretch in whole for token in tokens.of_stretch(stretch)]
    return Span(text, found, zone, is_repeated=is_repeated)


def plain_span(text: str, zone: Zone = Zone.BODY, is_repeated: bool = False) -> Span:
    return span_of([Stretch(text)], zone, is_repeated)


def equation_span(numbers: Iterable[str], zone: Zone) -> Span:
    """LaTeX spells an equation's letters and signs in its own way, so only numbers are compared."""
    text = " ".join(numbers)
    found = [*filter(tokens.is_number, tokens.of_text(text))]
    zone = Zone.EQUATION if zone is Zone.BODY else zone
    return Span(text, found, zone)
