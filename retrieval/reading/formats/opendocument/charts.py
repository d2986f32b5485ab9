"""A chart as tables of its series, whose values it keeps in a table of its own."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from retrieval.reading import marks
from retrieval.reading.formats.drawings.charts import tables
from retrieval.reading.formats.drawings.series import Points, Series, Style, shares
from retrieval.reading.formats.drawings.text import in_font
from retrieval.reading.formats.opendocument.styles import Look, Styles
from retrieval.reading.formats.package import Element, attribute, name_of
from retrieval.reading.omissions import Omitted
from retrieval.reading.parts import Paragraph, Part, Source
from retrieval.tables.cells import text_of

_WIDEST = 1024
_CORNER = re.compile(r"\.\$?([A-Z]{1,3})\$?(\d+)(?=:|$)")

_Text = Callable[[Element | None], str]
_Place = tuple[int, int]  # a row and a column, from 0


def read(root: Element, source: Source) -> Iterator[Part]:
    if (chart := root.find("{*}body/{*}chart/{*}chart")) is None:
        source.omit(Omitted.CHART)
        return
    styles = Styles(root.iterfind("{*}automatic-styles"))
    text = partial(_text, styles=styles, source=source)
    if title := text(chart.find("{*}title")):
        yield Paragraph(f"Chart: {title}")
    lines = [text(chart.find("{*}subtitle")), text(chart.find("{*}footer"))]
    lines += [
        f"{(attribute(axis, 'dimension') or '').upper()} axis: {title}"
        for axis in chart.iterfind("{*}plot-area/{*}axis")
        if (title := text(axis.find("{*}title")))
    ]
    lines += [text(shape) for shape in chart if ":drawing:" in str(shape.tag)]
    yield Paragraph("\n".join(lines))
    data = _Data(chart, styles, text)
    series = list(map(data.series, chart.iterfind("{*}plot-area/{*}series")))
    if not series or not all(each.is_cached for each in series):
        source.omit(Omitted.CHART)
    yield from tables([each for each in series if each.is_cached])
    for equation in chart.iterfind("{*}plot-area/{*}series/{*}regression-curve/{*}equation"):
        if "true" in (attribute(equation, f"display-{s}") for s in ("equation", "r-square")):
            source.omit(Omitted.EQUATION)


class _Data:
    def __init__(self, chart: Element, styles: Styles, text: _Text) -> None:
        self._text = text
        self._chart = chart
        self._styles = styles
        self._cells: dict[_Place, Element] = {}
        self._copied: dict[str, _Place] = {}
        """Where the copy of a sheet's range starts."""
        self._height = self._width = 0
        for row in chart.iterfind("{*}table//{*}table-row"):
            column = 0
            for cell in row:
                if origin := cell.findtext("{*}g/{*}desc"):
                    self._copied[origin] = self._height, column
                times = min(int(attribute(cell, "number-columns-repeated") or 1), _WIDEST)
                places = ((self._height, column + step) for step in range(times))
                self._cells |= dict.fromkeys(places if len(cell) or times == 1 else (), cell)
                column += times
            self._height, self._width = self._height + 1, max(self._width, column)
        self._axes = {attribute(axis, "name"): axis for axis in chart.iterfind("*/{*}axis")}
        self._categories = attribute(chart.find("*/{*}axis/{*}categories"), "cell-range-address")
        self._shared_x: str | None = None

    def series(self, series: Element) -> Series:
        named = self._points(attribute(series, "label-cell-address"), Style())
        name = (
            " ".join(map(text_of, named.values())) or attribute(series, "label-string") or "Value"
        )
        axis = self._axes.get(attribute(series, "attached-axis") or "primary-y")
        style = Style(axis=self._pattern(series) or self._pattern(axis))
        own = self._points(attribute(series, "values-cell-range-address"), style)
        domains = [attribute(each, "cell-range-address") for each in series.iterfind("{*}domain")]
        columns = [(name, own)]
        if len(domains) > 1:  # of bubbles: y, and then x
            columns = [(name, self._points(domains[0], style)), (f"{name} (size)", own)]
        settings = self._styles.settings("chart", attribute(series, "style-name"))
        is_pie = (attribute(self._chart, "class") or "").endswith(("circle", "ring"))
        if is_pie and "percentage" in settings.get("chart-properties/data-label-number", ""):
            columns.append((f"{name} (share)", shares(own, "0%")))
        if labels := _labels(series, self._text):
            columns.append((f"{name} (label)", labels))
        # A series without an x of its own has that of the first.
        self._shared_x = self._shared_x or next(reversed(domains), None)
        x = next(reversed(domains), self._shared_x)
        across = replace(style, axis=self._pattern(self._axes.get("primary-x")))
        categories = self._points(x or self._categories, across)
        return Series("X" if x else "Category", [categories], columns, is_cached=bool(own))

    def _points(self, address: str | None, style: Style) -> Points:
        corners = [
            (int(row) - 1, _column(letters)) for letters, row in _CORNER.findall(address or "")
        ]
        if not address or not corners:
            return {}
        (top, left), (bottom, right) = corners[0], corners[-1]
        start = (
            (top, left)
            if address.lstrip("$").startswith("local-table")
            else self._copied.get(address)
        )
        if start is None:
            return {}
        # Categories of several levels span several columns of a sheet, and one of the copy.
        is_along = start[0] == 0 or (top == bottom and start[1] > 0)
        places = (
            [(start[0], each) for each in range(start[1], self._width)[: right - left + 1]]
            if is_along
            else [(each, start[1]) for each in range(start[0], self._height)[: bottom - top + 1]]
        )
        points: Points = {}
        for index, cell in enumerate(map(self._cells.get, places)):
            if (value := attribute(cell, "value")) not in (None, "NaN"):
                points[index] = style.cell(value or "", "General")
            elif not value and (text := self._text(cell)):
                points[index] = text
        return points

    def _pattern(self, holder: Element | None) -> str:
        """Its number format, in Excel's notation."""
        settings = self._styles.settings("chart", attribute(holder, "style-name"))
        style = self._styles.find("data", settings.get("data-style-name"))
        if style is None:
            return ""
        if name_of(style) in ("date-style", "time-style"):
            day = ["yyyy-mm-dd"] * (name_of(style) == "date-style")
            return " ".join(day + ["hh:mm:ss"] * (style.find("{*}minutes") is not None))
        # The first of several sections is a style of its own.
        first = self._styles.find("data", attribute(style.find("{*}map"), "apply-style-name"))
        return "".join(map(_token, style if first is None else first))


def _token(piece: Element) -> str:
    if name_of(piece) == "number":
        places = min(int(attribute(piece, "decimal-places") or 0), 15)
        whole = "#,##0" if attribute(piece, "grouping") == "true" else "0"
        scale = "," * ((len(attribute(piece, "display-factor") or "1") - 1) // 3)
        return (f"{whole}.{'0' * places}" if places else whole) + scale
    text = (piece.text or "").replace('"', "")
    if name_of(piece.getparent()) == "percentage-style" and "%" in text:
        return "%"
    return f'"{text}"' if text else ""


def _labels(series: Element, text_in: _Text) -> Points:
    labels: Points = {}
    index = 0
    for point in series.iterfind("{*}data-point"):
        if text := text_in(point.find("{*}data-label")) or attribute(point, "custom-label-text"):
            labels[index] = text
        index += int(attribute(point, "repeated") or 1)
    return labels


def _column(letters: str) -> int:
    return sum((ord(letter) - 64) * 26**place for place, letter in enumerate(letters[::-1])) - 1


def _text(holder: Element | None, styles: Styles, source: Source) -> str:
    if holder is None:
        return ""

    def runs(element: Element, around: Look) -> Iterator[marks.Run]:
        look = styles.look("text", attribute(element, "style-name"), around)

        def run(text: str | None) -> marks.Run:
            return marks.Run(in_font(look.font, text or "", source), look.script, look.is_struck)

        yield run(" " if name_of(element) in ("s", "tab", "line-break") else element.text)
        for child in element:
            yield from runs(child, look)
            yield run(child.tail)

    paragraphs = holder.findall("{*}p") or holder.iter("{*}p")
    return " ".join(" ".join(marks.joined(runs(each, Look())) for each in paragraphs).split())
