"""A chart as tables of the values that it caches. Its workbook may hold more than it shows."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from retrieval.reading.formats.drawings.series import Points, Series, series_of
from retrieval.reading.formats.drawings.text import text_in
from retrieval.reading.formats.package import Element, is_on, name_of
from retrieval.reading.omissions import Omitted
from retrieval.reading.parts import END_OF_TABLE, Paragraph, Part, Row, Source
from retrieval.tables.cells import Cell

_AXES = ("catAx", "dateAx", "valAx", "serAx", "axis")
_UNITS = {
    "hundreds": 2, "thousands": 3, "tenThousands": 4, "hundredThousands": 5, "millions": 6,
    "tenMillions": 7, "hundredMillions": 8, "billions": 9, "trillions": 12,
}  # fmt: skip


@dataclass(frozen=True)
class _Level:
    """Of categories. An outer one names only the first point of each group."""

    points: Points
    starts: Sequence[int]

    def at(self, index: int) -> str | Cell:
        place = bisect_right(self.starts, index)
        return self.points[self.starts[place - 1]] if place else ""


def read(space: Element, source: Source) -> Iterator[Part]:
    if title := _caption(space.find("{*}chart/{*}title"), source):
        yield Paragraph(f"Chart: {title}")
    axes = [each for each in space.iterfind("{*}chart/{*}plotArea/*") if name_of(each) in _AXES]
    yield Paragraph("\n".join(line for axis in axes for line in _axis(axis, source)))
    series = list(series_of(space, source))
    if not series or not all(each.is_cached for each in series):
        source.omit(Omitted.CHART)
    yield from tables([each for each in series if each.is_cached])
    for line in space.iterfind("{*}chart/{*}plotArea/*/{*}ser/{*}trendline"):
        yield Paragraph(line.findtext("{*}name") or "")
        if label := _caption(line.find("{*}trendlineLbl"), source):
            yield Paragraph(label)
        elif is_on(line.find("{*}dispEq")) or is_on(line.find("{*}dispRSqr")):
            source.omit(Omitted.EQUATION)  # it is worked out each time that it is drawn


def tables(series: Sequence[Series]) -> Iterator[Part]:
    """Series share a table only if they have the same categories, or the same x."""
    groups: dict[object, list[Series]] = {}
    for each in series:
        key = tuple(tuple(level.items()) for level in each.categories)
        groups.setdefault(key, []).append(each)
    for group in groups.values():
        *outer, inner = group[0].categories or [{}]
        levels = [_Level(points, sorted(points)) for points in outer]
        columns = [column for each in group for column in each.columns]
        names = [f"Group {n}" if len(outer) > 1 else "Group" for n in range(1, len(outer) + 1)]
        yield Row([*names, group[0].across, *(name for name, _ in columns)], is_header=True)
        for index in sorted({*inner, *(index for _, points in columns for index in points)}):
            labels = [level.at(index) for level in levels]
            labels.append(inner.get(index, "") if inner else str(index + 1))
            yield Row([*labels, *(points.get(index, "") for _, points in columns)])
        yield END_OF_TABLE


def _axis(axis: Element, source: Source) -> Iterator[str]:
    has_values = name_of(axis) == "valAx" or axis.find("{*}valScaling") is not None
    name = "Value axis" if has_values else "Category axis"
    if axis.getparent().find("{*}catAx") is None and axis.getparent().find("{*}dateAx") is None:
        side = axis.find("{*}axPos")
        name = name if side is None else "X axis" if side.get("val") in ("b", "t") else "Y axis"
    if title := _caption(axis.find("{*}title"), source):
        yield f"{name}: {title}"
    for units in (*axis.iterfind("{*}dispUnits"), *axis.iterfind("{*}units")):
        unit = next((each.get("val") for each in units if each.get("val")), units.get("unit"))
        label = _caption(units.find("{*}dispUnitsLbl"), source)
        if unit:
            size = f"{10 ** _UNITS[unit]:,}" if unit in _UNITS else unit
            named = f" ({label})" if label else ""
            yield f"{name} is drawn in units of {size}{named}. The values below are in full."


def _caption(holder: Element | None, source: Source) -> str:
    if holder is None:
        return ""
    linked = " ".join(value.text or "" for value in holder.iterfind("{*}tx//{*}v"))
    return " ".join((text_in(holder.find("{*}tx/{*}rich"), source) or linked).split())
