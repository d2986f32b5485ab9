"""A column that gives the currency or the unit of the figures beside it."""

import re
import unicodedata
from functools import cache

from babel import Locale

from retrieval.tables.schema import Column

_SYMBOLS = frozenset(
    "µg mg g kg t oz lb lbs ml mL cl l L gal mm cm m km in ft yd mi m² m³ m2 m3 ha "
    "ms s min h d W kW MW Wh kWh MWh GWh kB MB GB TB % kr zł Kč Ft Fr".split()
)
# These are no words, so whatever short text stands among them is a unit too, as "pcs" is.
_TELLING = frozenset("kg Kg lbs ml mL m² m³ kWh MWh".split())
_LONGEST_UNIT = 8
_LONGEST_SIGN = 3  # as in HK$


def gives_units(column: Column) -> bool:
    """Whether it has several, so that rows which differ in it must not be added."""
    values = {value.casefold() for value in column.values}
    if column.type != "text" or len(values) < 2:
        return False
    if not _TELLING.isdisjoint(column.values) and max(map(len, values)) <= _LONGEST_UNIT:
        return True
    known = {value.casefold() for value in column.values if _is_unit(value)}
    return len(known) > 1 and 3 * len(known) >= 2 * len(values)


def names_currency(column: Column) -> bool:
    """As "Amount (USD)" does, whatever currency each row was paid in."""
    codes = re.findall(r"(?<=[\W_])[A-Z]{3}\b|(?<=_)[a-z]{3}$", column.name)
    return _has_sign(column.name) or not _currencies().isdisjoint(codes)


def _has_sign(text: str) -> bool:
    return any(unicodedata.category(each) == "Sc" for each in text)


@cache
def _currencies() -> frozenset[str]:
    """Their codes in either case, and their names."""
    names = Locale("en").currencies
    return frozenset([*names, *map(str.lower, names), *names.values()])


def _is_unit(text: str) -> bool:
    is_sign = _has_sign(text) and len(text) <= _LONGEST_SIGN and not any(map(str.isdigit, text))
    return is_sign or text in _SYMBOLS or text in _currencies()
