"""What the database gives, as text."""

from collections.abc import Sequence
from datetime import datetime
from decimal import Context, Decimal
from typing import Any

from retrieval.tables.querying.language import Term

NAMED = 5  # values or rows, in a note
_ROUNDED_PLACES = 4
_FINEST = Decimal("1e-10")
_EXACT = Context(prec=80)
_QUOTIENT = Context(prec=15)  # DuckDB divides in floating point


def value_of(term: Term, fields: dict[str, Any]) -> Decimal | str | datetime | None:
    value = fields["value"]
    if not isinstance(value, int | Decimal):
        return None if value is None else value if isinstance(value, datetime) else str(value)
    number = Decimal(value)
    if term.function != "AVG" and term.operator != "/":
        return number
    number = _EXACT.divide(number, fields.get("count", 1))
    number = _QUOTIENT.plus(number) if term.operator == "/" else number
    places = max(_ROUNDED_PLACES, _ROUNDED_PLACES - number.adjusted()) if number else 0
    return number.quantize(Decimal(1).scaleb(-places), context=_EXACT)


def shown(term: Term, fields: dict[str, Any]) -> str:
    text, unit = _text(value_of(term, fields)), fields.get("unit")
    return f"{text}{'' if unit == '%' else ' '}{unit}" if text and unit else text


def texts(row: Sequence[object]) -> list[str]:
    return list(map(_text, row))


def _text(value: object) -> str:
    if isinstance(value, datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, Decimal):
        # Programs write 5.4 as 5.399999999999999, which is not worth showing in a sum.
        shown = _EXACT.quantize(value, _FINEST) if abs(value) >= 1 else value
        return f"{shown.normalize(_EXACT):f}"
    return "" if value is None else str(value)


def listed(values: Sequence[str]) -> str:
    return ", ".join(f"“{value}”" for value in values[:NAMED]) + " and more" * (len(values) > NAMED)
