"""A sheet's conditional formats, as LibreOffice lists them after its rows."""

import re
from collections.abc import Iterator

from retrieval.reading.formats.opendocument.styles import Look, Styles
from retrieval.reading.formats.package import Element, attribute
from retrieval.reading.formats.sheets.areas import area_of
from retrieval.reading.formats.sheets.conditions import Condition
from retrieval.reading.formats.sheets.ods import data_styles

_PLACES = re.compile(r"\.(\$?[A-Z]+\$?\d+)(?::\S*\.(\$?[A-Z]+\$?\d+))?(?: |$)")
_QUOTED = re.compile(r"'[^']*'")
_OWN_CELL = re.compile(r"^formula-is\(\[\.([$A-Z\d]+)\](.*)\)$")


def conditions_of(group: Element, styles: Styles) -> Iterator[Condition]:
    places = _PLACES.findall(_QUOTED.sub("", attribute(group, "target-range-address") or ""))
    areas = [area_of(f"{first}:{last}") for first, last in places]
    for rule in group:
        name = styles.name_shown_as("table-cell", attribute(rule, "apply-style-name") or "")
        data = styles.settings("table-cell", name).get("data-style-name")
        base = area_of((attribute(rule, "base-cell-address") or "").rpartition(".")[2])
        yield Condition(
            areas,
            _OWN_CELL.sub(r"\1\2", attribute(rule, "value") or "").replace("!=", "<>"),
            data_styles.pattern(styles, data),
            styles.look("table-cell", name, Look()).is_struck,
            (base.top, base.left),
        )
