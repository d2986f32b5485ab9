"""A number as one section of its format shows it."""

import re
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction

from retrieval.reading.formats.number_formats.codes import Kind, Section

_EXACT = Context(prec=2000, rounding=ROUND_HALF_UP)
_PLACES = "0#?"
_FRACTION = re.compile(r"(?:(?P<whole>[0#?,]+)L+)?[0#?]+L*/L*(?P<below>[0#?]+|[1-9]\d*)")


def plain(number: Decimal) -> str:
    return f"{number:f}" if -12 < number.adjusted() < 21 else f"{number:E}"


class Figure:
    """What is alike for every number in a section is worked out once."""

    def __init__(self, section: Section) -> None:
        self._texts = [text for _, text in section.tokens]
        # A letter for each token, so that a place in the one is a place in the other.
        shape = "".join(_letter(kind, text) for kind, text in section.tokens)
        self.is_percent = "%" in shape
        fraction = _FRACTION.search(shape)
        body = re.search(r"G|\.?[0#?](.*[0#?])?,*(\.(?![0#?]))?,*", shape)
        start, end = body.span() if body else (len(shape), len(shape))
        end = max(end, fraction.end()) if fraction else end
        # In an accounting format's `"-"??` the question marks only make room.
        is_dash = set(shape[start:end]) == {"?"} and "-" in "".join(self._texts[:start])
        self.has_digits = bool(body) and not is_dash
        self.before, self.after = "".join(self._texts[:start]), "".join(self._texts[end:])
        self._fraction = fraction
        self._is_general = shape[start:end] == "G"

        mantissa, _, exponent = shape[start:end].partition("E")
        whole, _, decimals = mantissa.partition(".")
        self._exponent = exponent.count("0") if exponent else None
        self._whole = list(zip(whole, self._texts[start:], strict=False))
        self._decimals = list(zip(decimals, self._texts[start + len(whole) + 1 :], strict=False))
        self._width = sum(map(whole.count, _PLACES))
        self._zeros = sum(map(whole[whole.find("0") :].count, "0#")) if "0" in whole else 0
        self._places = sum(map(decimals.count, _PLACES))
        self._kept = len(re.sub("[^0#?]", "", decimals).rstrip("#?"))
        self._step = Decimal(1).scaleb(-self._places)
        self._is_grouped = bool(re.search("[0#?],+[0#?]", whole))
        self._is_plain = not (whole + decimals).strip("0#?,")
        self.thousands = sum(len(part) - len(part.rstrip(",")) for part in (whole, decimals))
        """How often the number is divided by 1000 to be shown."""

    def show(self, number: Decimal) -> tuple[str, Decimal]:
        """The digits of a number that has no sign, and the number that they stand for."""
        if self._is_general or not self.has_digits:
            return plain(number) if self.has_digits else "", number
        if self._fraction:
            return _as_fraction(number, self._fraction)
        if self.thousands:
            number = number.scaleb(-3 * self.thousands)
        if self._exponent is not None:
            return self._scientific(number)
        rounded = _EXACT.quantize(number, self._step)
        return self._digits(rounded), rounded

    def _scientific(self, number: Decimal) -> tuple[str, Decimal]:
        width = max(self._width, 1)
        power = number.adjusted() // width * width if number else 0
        rounded = _EXACT.quantize(number.scaleb(-power), self._step)
        if rounded >= 10**width:
            power += width
            rounded = _EXACT.quantize(number.scaleb(-power), self._step)
        exponent = f"{power:+0{(self._exponent or 0) + 1}}"
        return f"{self._digits(rounded)}E{exponent}", rounded.scaleb(power)

    def _digits(self, rounded: Decimal) -> str:
        whole, _, decimals = f"{rounded:f}".partition(".")
        whole = whole.zfill(self._zeros)
        if self._kept < self._places:
            decimals = decimals.rstrip("0").ljust(self._kept, "0")
        if not self._is_plain:
            whole, decimals = self._spread(whole, decimals)
        elif self._is_grouped and len(whole) > 3:
            whole = f"{int(whole):0{len(whole) + (len(whole) - 1) // 3},}"
        return f"{whole}.{decimals}" if decimals else whole

    def _spread(self, whole: str, decimals: str) -> tuple[str, str]:
        """Among the literals of a pattern such as `(000) 000-0000`."""
        left, pieces, places = list(whole), [], self._width
        for letter, text in reversed(self._whole):
            if letter in _PLACES:
                places -= 1
                taken = left[-1:] if places else left[:]
                del left[len(left) - len(taken) :]
                pieces.append("".join(taken))
            elif letter != "," and (left or text not in ",.' \xa0"):
                pieces.append(text)
        digits = iter(decimals)
        after = (
            next(digits, "") if letter in _PLACES else text
            for letter, text in self._decimals
            if letter != ","
        )
        return "".join([*left, *reversed(pieces)]), "".join(after)


def _letter(kind: Kind, text: str) -> str:
    if kind is Kind.GENERAL or (kind, text) == (Kind.FIGURE, "@"):
        return "G"
    if kind is Kind.FIGURE:
        return text[0].upper()
    return text if len(text) == 1 and text in "123456789" else "L"


def _as_fraction(number: Decimal, shape: re.Match[str]) -> tuple[str, Decimal]:
    if shape["below"][0] in _PLACES:
        nearest = Fraction(number).limit_denominator(10 ** len(shape["below"]) - 1)
        above, below = nearest.as_integer_ratio()
    else:
        below = int(shape["below"])
        above = int(_EXACT.to_integral_value(number * below))
    whole, rest = divmod(above, below) if shape["whole"] else (0, above)
    text = f"{whole or ''} {rest}/{below}".strip() if rest else str(whole)
    return text, Decimal(above) / below
