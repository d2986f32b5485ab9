"""The series that a chart caches, with each value as the chart writes it."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from retrieval.reading.formats import number_formats
from retrieval.reading.formats.drawings.text import text_in
from retrieval.reading.formats.package import Element, is_on, name_of
from retrieval.reading.omissions import Omitted
from retrieval.reading.parts import Source
from retrieval.tables.cells import Cell, text_of

Points = dict[int, str | Cell]

_GENERAL = "General"
_FIELD = re.compile(r"\[[^][]*]")


@dataclass(frozen=True)
class Series:
    across: str
    """What its categories are called."""
    categories: Sequence[Points]
    """The outermost level first."""
    columns: Sequence[tuple[str, Points]]
    """Its values under its name, and then its sizes or labels."""
    is_cached: bool = True


@dataclass(frozen=True)
class Style:
    """How a chart writes its numbers."""

    from_1904: bool = False
    label: str = ""
    """Of labels that show each value, if they do not follow the cells."""
    axis: str = ""
    is_scaled: bool = False
    """Its axis and labels show millions, say, so their formats do not fit the full values."""

    def cell(self, stored: str, pattern: str) -> str | Cell:
        try:
            value = float(stored)
        except ValueError:  # such as #N/A
            return stored
        if not math.isfinite(value):
            return stored
        own = pattern.lower() != "general"
        chosen = self.label or (pattern if own else self.axis) or _GENERAL
        cell = number_formats.cell(value, chosen, self.from_1904)
        # An axis rounds only its own ticks, so its format counts only for a unit or a date.
        is_telling = self.label or own or cell.unit or cell.moment
        return cell if cell.text and is_telling else number_formats.cell(value, _GENERAL)


def series_of(space: Element, source: Source) -> Iterator[Series]:
    plain = Style(is_on(space.find("{*}date1904")))
    plots = space.findall("{*}chart/{*}plotArea/*")
    axes = {_value(axis, "axId"): axis for axis in plots if name_of(axis).endswith("Ax")}
    data = {each.get("id"): each for each in space.iterfind("{*}chartData/{*}data")}
    for plot in plots:
        yield from _plotted(plot, axes, plain, source)
        if filtered := len(plot.findall("{*}extLst//{*}ser")):
            source.omit(Omitted.HIDDEN_COLUMN, filtered)
        for series in plot.iterfind("{*}series"):
            if is_on(series, "hidden"):
                source.omit(Omitted.HIDDEN_COLUMN)
            elif (values := data.get(_value(series, "dataId"))) is not None:
                yield _extended(series, values, plain)


def _plotted(
    plot: Element, axes: dict[str | None, Element], plain: Style, source: Source
) -> Iterator[Series]:
    used = [axes.get(each.get("val")) for each in plot.iterfind("{*}axId")]
    across, up, *_ = [*(_along(axis, plain) for axis in used), plain, plain]
    if _value(plot, "grouping") == "percentStacked":
        up = replace(up, axis="")
    categories: Sequence[Points] = ()
    shared_labels = plot.find("{*}dLbls")
    for stored in sorted(plot.iterfind("{*}ser"), key=lambda s: int(_value(s, "order") or 0)):
        series = _classic(
            stored, next(stored.iterfind("{*}dLbls"), shared_labels), across, up, source
        )
        categories = categories or series.categories
        is_placed = series.categories or series.across == "X"
        yield series if is_placed else replace(series, categories=categories)


def _along(axis: Element | None, plain: Style) -> Style:
    if axis is None:
        return plain
    if axis.find("{*}dispUnits") is not None:
        return replace(plain, is_scaled=True)
    if name_of(axis) == "dateAx" and (stated := axis.find("{*}numFmt")) is not None:
        return replace(plain, axis=stated.get("formatCode", ""))
    return replace(plain, axis=_own_pattern(axis))


def _classic(
    series: Element, labels: Element | None, across: Style, up: Style, source: Source
) -> Series:
    name = _name(series)
    held = {name_of(child): child for child in series}
    is_scatter = "yVal" in held
    if labels is not None and is_on(labels.find("{*}showVal")) and not up.is_scaled:
        up = replace(up, label=_own_pattern(labels))
    shows_shares = labels is not None and is_on(labels.find("{*}showPercent"))
    stored = held.get("yVal", held.get("val"))
    values = _points(stored, replace(up, label="") if shows_shares else up)
    others = {"size": _points(held.get("bubbleSize"), Style(up.from_1904))}
    if shows_shares and name_of(series.getparent()).lower().startswith(("pie", "doughnut", "of")):
        others["share"] = shares(values, _own_pattern(labels))
    others["label"] = _labels(series, source)
    for bars in series.iterfind("{*}errBars"):
        for side in ("plus", "minus"):
            error = f"{_value(bars, 'errDir') or 'y'} error {side}"
            others[error] = _points(bars.find(f"{{*}}{side}"), Style(up.from_1904))
    categories = held.get("xVal", held.get("cat"))
    levels = [] if categories is None else categories.findall(".//{*}lvl") or [categories]
    return Series(
        "X" if is_scatter else "Category",
        [_points(level, across) for level in reversed(levels)],
        [(name, values), *((f"{name} ({what})", each) for what, each in others.items() if each)],
        is_cached=stored is None or bool(values) or stored.find(".//{*}ptCount") is not None,
    )


def _extended(series: Element, data: Element, plain: Style) -> Series:
    """Waterfalls, treemaps, histograms and the other charts that came with Office 2016."""
    name = _name(series)
    levels = [level for each in data if each.get("type") == "cat" for level in each.iter("{*}lvl")]
    columns = [
        (f"{name} ({kind})" if kind in ("x", "y") else name, _points(level, plain))
        for each in data
        if (kind := each.get("type")) not in ("cat", "entityId")
        for level in each.iter("{*}lvl")
    ]
    categories = [_points(level, plain) for level in reversed(levels)]
    return Series("Category", categories, columns, any(points for _, points in columns))


def _name(series: Element) -> str:
    return " ".join(value.text or "" for value in series.iterfind("{*}tx//{*}v")).strip() or "Value"


def _points(holder: Element | None, style: Style) -> Points:
    points: Points = {}
    if holder is None:
        return points
    pattern = holder.findtext("*//{*}formatCode") or holder.get("formatCode") or _GENERAL
    for point in holder.iter("{*}pt"):
        if text := point.findtext("{*}v") or (point.text or "").strip():
            cache = point.getparent()
            is_number = name_of(cache).startswith("num") or name_of(cache.getparent()) == "numDim"
            shown = style.cell(text, point.get("formatCode") or pattern) if is_number else text
            points[int(point.get("idx", len(points)))] = shown
    return points


def shares(values: Points, pattern: str) -> Points:
    """A pie's labels show these, and the file does not store them."""
    sizes = {
        index: abs(float(cell.number))
        for index, cell in values.items()
        if isinstance(cell, Cell) and cell.number
    }
    whole = sum(sizes.values()) or 1
    places = min(pattern.partition("%")[0].partition(".")[2].count("0"), 6) * ("%" in pattern)
    shown = {index: f"{100 * size / whole + 1e-9:.{places}f}" for index, size in sizes.items()}
    return {index: Cell(f"{share}%", share, "%") for index, share in shown.items()}


def _labels(series: Element, source: Source) -> Points:
    """Those that were typed, or taken from other cells. A field repeats what the row holds."""
    labels = _points(series.find("{*}extLst//{*}datalabelsRange"), Style())
    for label in series.iterfind("{*}dLbls/{*}dLbl"):
        typed = text_in(label.find("{*}tx/{*}rich"), source) or label.findtext("{*}tx//{*}v") or ""
        index = int(_value(label, "idx") or 0)
        for field in label.iterfind("{*}tx//{*}fld"):
            if _FIELD.fullmatch(shown := field.findtext("{*}t") or ""):
                ranged = text_of(labels.get(index, "")) if field.get("type") == "CELLRANGE" else ""
                typed = typed.replace(shown, ranged)
        if typed.strip(" \n,;"):
            labels[index] = typed
    return labels


def _own_pattern(holder: Element) -> str:
    found = holder.find("{*}numFmt")
    return "" if found is None or is_on(found, "sourceLinked") else found.get("formatCode", "")


def _value(holder: Element, name: str) -> str | None:
    found = holder.find(f"{{*}}{name}")
    return None if found is None else found.get("val")
