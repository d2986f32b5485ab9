"""A column that gives the currency or the unit of the figures beside it."""

import unicodedata

from babel.numbers import list_currencies

from retrieval.tables.schema import Column

_SYMBOLS = frozenset(
    "µg mg g kg t oz lb lbs ml mL cl l L gal mm cm m km in ft yd mi m² m³ m2 m3 ha "
    "ms s min h d W kW MW Wh kWh MWh GWh kB MB GB TB % kr zł Kč Ft Fr".split()
)
_LONGEST_SIGN = 3  # as in HK$


def gives_units(column: Column) -> bool:
    """Whether it has several, so that rows which differ in it must not be added."""
    known = {value.casefold() for value in column.values if _is_unit(value)}
    return column.type == "text" and len(known) > 1 and 3 * len(known) > 2 * len(column.values) - 1


def _is_unit(text: str) -> bool:
    has_sign = any(unicodedata.category(each) == "Sc" for each in text)
    is_sign = has_sign and len(text) <= _LONGEST_SIGN and not any(map(str.isdigit, text))
    return is_sign or text in _SYMBOLS or text in list_currencies()
