"""Numbers as they stand in prose, where nothing says whether 2.380 is thousands or decimals."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from fractions import Fraction

NUMERAL = re.compile(
    r"[1-9]\d{0,2}(?:(?:[ \u00a0\u2009\u202f'’]|\\,)\d{3})+(?!\d)(?:(?:[.,]|\{,\})\d+)?"
    r"|\d+(?:(?:[.,]|\{,\})\d+)*"
)
_LONGEST = 60  # characters
_MOST_PLACES = 6
_SPACE = re.compile(r"[ \u00a0\u2009\u202f'’]|\\,")
_MISGROUPED = re.compile(
    r"\d{1,3}(?:,\d{3})+,\d+|\d{4,}(?:,\d{3})+"
)  # by a model that has lost count
_FORMS = {
    point: re.compile(
        rf"(\d+|[1-9]\d{{0,2}}(?:[{group}]\d{{2,3}})*[{group}]\d{{3}})(?:[{point}](\d+))?"
    )
    for point, group in (".,", ",.")
}


@dataclass(frozen=True)
class Figure:
    """One way to read a numeral."""

    value: Fraction
    places: int
    point: str  # the decimal mark that this reading takes; empty if the numeral does not show it
    group: str  # what parts its thousands

    def agrees_with(self, value: Fraction) -> bool:
        """Rounded either way. Signs are left to the words, as in "a loss of 150"."""
        return abs(self.value - abs(value)) < Fraction(1, 10**self.places)

    def is_round_for(self, value: Fraction) -> bool:
        """As 7,000,000 is for 7,006,652."""
        zeros = len(text := str(int(self.value))) - len(text.rstrip("0"))
        return not self.places and 2 * abs(self.value - abs(value)) <= 10**zeros

    def is_among(self, given: Collection[Fraction]) -> bool:
        """0.175 is, if 17.5 is."""
        return self.value in given or self.value * 100 in given

    def distance_to(self, value: Fraction) -> Fraction:
        """As a share of the larger."""
        return abs(self.value - abs(value)) / (max(self.value, abs(value)) or 1)

    def rewritten(self, value: Fraction, point: str) -> str:
        """Another value in this one's style, with more places if that makes it exact."""
        exact = (n for n in range(self.places, _MOST_PLACES) if (value * 10**n).denominator == 1)
        places = next(exact, self.places or 2)
        whole, rest = divmod(int(abs(value) * 10**places + Fraction(1, 2)), 10**places)
        decimals = f"{self.point or point}{rest:0{places}}" if places else ""
        return f"{whole:,}".replace(",", self.group) + decimals


def readings(numeral: str) -> list[Figure]:
    """None for a date or a version, and two for 2.380."""
    space = _SPACE.search(numeral)
    text = _SPACE.sub("", numeral).replace("{,}", ",")
    found: dict[Fraction, Figure] = {}
    for point, form in _FORMS.items():
        if len(text) <= _LONGEST and (match := form.fullmatch(text)):
            whole, decimals = match.groups("")
            value = Fraction(int(digits(whole + decimals)), 10 ** len(decimals))
            group = space[0] if space else re.sub(r"\d", "", whole)[:1]
            shown = "" if text.isdecimal() else point
            found.setdefault(value, Figure(value, len(decimals), shown, group))
    if len(text) <= _LONGEST and not space and _MISGROUPED.fullmatch(text):
        whole_number, places = Fraction(int(digits(text))), len(text.rpartition(",")[2])
        found.setdefault(whole_number, Figure(whole_number, 0, ".", ","))
        if places < len("000"):  # Or its last comma is a decimal mark.
            found[whole_number / 10**places] = Figure(whole_number / 10**places, places, ".", ",")
    return list(found.values())


def digits(numeral: str) -> str:
    """In ASCII, whatever their script."""
    return "".join(str(unicodedata.decimal(each)) for each in numeral if each.isdecimal())


def values_in(text: str) -> set[Fraction]:
    return {figure.value for numeral in NUMERAL.findall(text) for figure in readings(numeral)}


def is_made_of(expression: str, given: Collection[Fraction]) -> bool:
    """Whether it brings no number of its own, other than a power of ten."""
    return all(
        digits(numeral).strip("0") in ("", "1") or any(f.is_among(given) for f in readings(numeral))
        for numeral in NUMERAL.findall(expression)
    )


def with_numerals(text: str, numerals: Sequence[str]) -> str:
    """With these in place of its own."""
    return "".join(a + b for a, b in zip(NUMERAL.split(text), [*numerals, ""], strict=True))


def states(text: str, value: Fraction) -> bool:
    """Whether it gives that value, perhaps rounded or as a percentage."""
    figures = [figure for numeral in NUMERAL.findall(text) for figure in readings(numeral)]
    return any(f.agrees_with(each) for f in figures for each in (value, value * 100))
