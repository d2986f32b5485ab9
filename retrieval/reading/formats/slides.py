"""PowerPoint: each slide is a page, with its tables, charts, diagrams and speaker's notes."""

from collections.abc import Iterator

from retrieval.reading.formats.package import Element, Link, Package, attribute, name_of
from retrieval.reading.parts import END_OF_TABLE, Heading, Page, Paragraph, Part, Row

_TITLES = ("title", "ctrTitle")
_FURNITURE = ("sldNum", "dt", "ftr", "hdr", "sldImg")


def read(package: Package, main: str) -> Iterator[Part]:
    links = package.links(main)
    listed = package.tree(main).iterfind("{*}sldIdLst/{*}sldId")
    slides = [links[attribute(slide, "id") or ""].part for slide in listed]
    package.source.limits.check_pages(len(slides))
    for number, slide in enumerate(slides, 1):
        yield Page(number)
        yield from _slide(package, slide, number)
        package.source.report(number / len(slides))


def _slide(package: Package, slide: str, number: int) -> Iterator[Part]:
    links = package.links(slide)
    shapes = list(_shapes(package.tree(slide)))
    title = next((shape for shape in shapes if _role(shape) in _TITLES), None)
    yield Heading(("" if title is None else _text(title).strip()) or f"Slide {number}", 1)
    for shape in shapes:
        if shape is not title:
            yield from _content(package, shape, links)
    if not any(_text(shape).strip() for shape in shapes if shape is not title):
        from retrieval.reading.formats.pictures import read_embedded

        yield from read_embedded(package, slide)
    for notes in package.linked(slide, "notesSlide"):
        if text := "\n".join(map(_text, _shapes(package.tree(notes)))).strip():
            yield Paragraph(f"Notes: {text}")


def _shapes(element: Element) -> Iterator[Element]:
    for child in element:
        if name_of(child) in ("sp", "pic", "graphicFrame"):
            if _role(child) not in _FURNITURE:
                yield child
        elif name_of(child) != "Fallback":
            yield from _shapes(child)


def _role(shape: Element) -> str | None:
    placeholder = shape.find("*/{*}nvPr/{*}ph")
    return None if placeholder is None else placeholder.get("type")


def _content(package: Package, shape: Element, links: dict[str, Link]) -> Iterator[Part]:
    if (table := shape.find(".//{*}tbl")) is not None:
        cells: list[str] = []
        for row in table.iterfind("{*}tr"):
            cells = [
                cells[column] if cell.get("vMerge") and column < len(cells) else _text(cell)
                for column, cell in enumerate(row.iterfind("{*}tc"))
            ]
            yield Row(cells)
    elif chart := links.get(attribute(shape.find(".//{*}chart"), "id") or ""):
        yield from _chart(package.tree(chart.part))
    elif diagram := links.get(attribute(shape.find(".//{*}relIds"), "dm") or ""):
        yield Paragraph(_text(package.tree(diagram.part)))
    elif name_of(shape) == "pic":
        yield Paragraph(shape.find("*/{*}cNvPr").get("descr", ""))
    else:
        yield Paragraph(_text(shape))
    yield END_OF_TABLE


def _chart(chart: Element) -> Iterator[Part]:
    """As a table, with a column for each series."""
    yield Paragraph(_text(chart))
    series = list(chart.iter("{*}ser"))
    if not series:
        return
    names = [each.findtext("{*}tx//{*}v") or "Value" for each in series]
    values = [_points(each, "val") or _points(each, "yVal") for each in series]
    labels = _points(series[0], "cat") or _points(series[0], "xVal")
    yield Row(["Category", *names], is_header=True)
    for index in labels or values[0]:
        yield Row([labels.get(index, ""), *(points.get(index, "") for points in values)])


def _points(series: Element, axis: str) -> dict[str, str]:
    points = series.iterfind(f"{{*}}{axis}//{{*}}pt")
    return {point.get("idx"): point.findtext("{*}v") or "" for point in points}


def _text(element: Element) -> str:
    return "\n".join(
        "".join(
            "\n" if name_of(piece) == "br" else piece.text or ""
            for piece in paragraph.iter("{*}t", "{*}br")
        )
        for paragraph in element.iter("{*}p")
    )
