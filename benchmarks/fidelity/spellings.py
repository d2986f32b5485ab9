"""A cell may be held as it is shown, or as it is stored: in ISO 8601, or whole with its unit."""

import re
from collections.abc import Mapping
from datetime import date, timedelta
from decimal import Decimal

from benchmarks.fidelity import tokens
from benchmarks.fidelity.reference import Span

_TRUTHS = {"0": "false", "1": "true"}  # LibreOffice keeps them as numbers
_FIGURE = re.compile(r"\d[\d,]*(\.\d+)?(E[+-]\d+)?|\.\d+")


def of_cell(cell: Mapping[str, str], span: Span) -> list[list[str]]:
    if not span.text.strip():  # its format shows nothing, so it must not use up another's value
        return []
    if moment := cell.get("date-value"):
        texts = [moment.replace("T", " ")[:end] for end in (19, 16, 10)]
        texts = texts[: 3 - min(span.text.count(":"), 2)]
        if sum(map(tokens.is_number, span.tokens)) == 1:  # a month, such as "Apr-01"
            texts.append(moment[:7])
    elif duration := cell.get("time-value"):
        hours, *rest = re.findall(r"[\d.]+", duration)
        shown = " ".join(rest[: span.text.count(":")])
        texts = [f"{hours} {shown}", f"{int(hours) % 24} {shown}"]
    elif (value := cell.get("value")) and re.fullmatch(r"-?[\d.]+(E[+-]?\d+)?", value):
        exact = Decimal(value) * (100 if "%" in span.text else 1)
        units = _FIGURE.sub(" ", span.text).replace("-", "")
        texts = [f"{number:f} {units}" for number in _roundings(exact)]
        if "formula" in cell and span.text in _TRUTHS:
            texts.append(_TRUTHS[span.text])
    else:
        return []
    mark = tokens.STRUCK if span.tokens and span.tokens[0][0] == tokens.STRUCK else ""
    return [[mark + token for token in tokens.of_text(text)] for text in texts]


def _roundings(value: Decimal) -> list[Decimal]:
    """Programs print from 10 to 15 of a double's digits. A whole part is never rounded."""
    places = range(9 - value.adjusted(), -int(value.as_tuple().exponent))
    return [value, *(round(value, count) for count in reversed(places) if count > 0)]


def of_chart(text: str) -> list[list[str]]:
    """A chart's data is exported without its format, which may be a percentage or a date."""
    if not re.fullmatch(r"-?\d+(\.\d+)?(E[+-]?\d+)?", text):
        return []
    value = Decimal(text)
    texts = [f"{number:f}" for number in _roundings(value)]
    texts += [f"{number:f}%" for number in _roundings(value * 100)]
    if 0 < value < 100_000:
        texts.append(str(date(1899, 12, 30) + timedelta(int(value))))
    return [tokens.of_text(each) for each in texts]
