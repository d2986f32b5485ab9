"""LibreOffice's reading, from its flat OpenDocument export. It shares no code with our readers."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from lxml import etree

from benchmarks.fidelity import changes, spellings, tokens
from benchmarks.fidelity.reference import Span, Zone, equation_span, plain_span, span_of
from benchmarks.fidelity.tokens import Stretch

Element = Any  # lxml ships no types

_NOT_SHOWN = set(
    """
    binary-data change-info creator creator-initials date-string desc event-listeners image
    number page-thumbnail forms sender-initials
    """.split()
)
# What these show depends on the day, the file's name or the printer.
_CHANGING = set("page-number page-count date time file-name sheet-name".split())
_SPACES = ("s", "tab", "line-break")
_MADE_UP_LABEL = re.compile(r"NaN|(Column|Row) \w+|(Chart|Axis) Title")
_PAGE_NUMBER = re.compile(r"\W*(\w+ ?)?\d+( ?\S+ ?\d+)?\W*")
_FAILURE = re.compile(r"Err:\d+")  # LibreOffice could not work out a formula


@dataclass(frozen=True)
class _Context:
    zone: Zone = Zone.BODY
    script: str = ""
    is_struck: bool = False
    is_repeated: bool = False
    has_vanished: bool = False
    """Hidden as a style of text, which a span within it may undo."""

    def within(self, zone: Zone) -> "_Context":
        return self if self.zone in (Zone.HIDDEN, Zone.OPTIONAL) else replace(self, zone=zone)


def read(path: Path, plain: str, *, has_sheets: bool) -> list[Span]:
    root = etree.parse(path, etree.XMLParser(huge_tree=True, recover=True)).getroot()
    # A sheet without a name is given that of the file.
    spans = [s for s in _Document(root, has_sheets).spans(_Context()) if s.text != path.stem]
    return [*spans, *_list_numbers(root, plain)]


class _Document:
    def __init__(self, root: Element, has_sheets: bool) -> None:
        self._root, self._has_sheets = root, has_sheets
        self._styles: dict[str, dict[str, str]] = {}
        for style in root.iterfind("*/{*}style"):
            found = {_local(k): v for part in (*style, style) for k, v in part.items()}
            self._styles[found["name"]] = found
        self._masters = {_get(each, "name"): each for each in root.iterfind("*/{*}master-page")}
        self._deletions = changes.deletions(root)
        self._changes: set[str] = set()
        self._used: dict[str, None] = {}
        controls = root.iterfind(".//{*}form/*")
        self._controls = {_get(control, "id"): control for control in controls}

    def spans(self, context: _Context) -> Iterator[Span]:
        yield from self._blocks(self._root.find("{*}body"), context)
        if self._root.find("{*}body/{*}text") is not None and not self._used:
            self._used["Standard"] = None
        for name in list(self._used):
            if name in self._masters and self._has_sheets:
                yield from self._master(self._masters[name], replace(context, is_repeated=True))

    def _master(self, master: Element, context: _Context) -> Iterator[Span]:
        for child in master:
            is_prompt = _get(child, "class") or _name(child) == "notes"
            if not is_prompt and _get(child, "display") != "false":
                yield from self._blocks(child, context)

    def _property(self, element: Element, key: str) -> str:
        name = _get(element, "style-name")
        for _ in self._styles:
            if key in (style := self._styles.get(name, {})) or not style:
                return style.get(key, "")
            name = style.get("parent-style-name", "")
        return ""

    def _styled(self, element: Element, context: _Context) -> _Context:
        if master := self._property(element, "master-page-name"):
            self._used[master] = None
        if position := self._property(element, "text-position").partition(" ")[0].rstrip("%"):
            script = tokens.LOWERED if position.startswith(("sub", "-")) else tokens.RAISED
            context = replace(context, script="" if position == "0" else script)
        if line := self._property(element, "text-line-through-style"):
            context = replace(context, is_struck=line != "none")
        if (display := self._property(element, "display")) and _name(element) in ("p", "h", "span"):
            return replace(context, has_vanished=display == "none")
        return context.within(Zone.HIDDEN) if self._is_hidden(element) else context

    def _is_hidden(self, element: Element) -> bool:
        return (
            self._property(element, "display") in ("none", "false")
            or self._property(element, "visibility") == "hidden"
            or _get(element, "visibility") == "collapse"
            or _get(element, "display") == "none"
        )

    def _blocks(self, element: Element, context: _Context) -> Iterator[Span]:
        name = _name(element)
        if name in _NOT_SHOWN or name.endswith("-source") or _get(element, "placeholder") == "true":
            return
        context = self._styled(element, context)
        match name:
            case "p" | "h":
                yield from self._paragraph(element, context)
                return
            case "math":
                yield equation_span((n.text or "" for n in element.iter("{*}mn")), context.zone)
                return
            case "document":
                is_chart = element.find("{*}body/{*}chart") is not None
                inner = context.within(Zone.CHART if is_chart else Zone.OBJECT)
                yield from _Document(element, True).spans(replace(inner, is_repeated=True))
                return
            case "table":
                yield from self._table(element, context)
                return
            case "deletion":
                context = replace(context, is_struck=True)
            case "annotation" | "note-body" | "frame":
                context = _Context(context.zone, is_repeated=context.is_repeated)
            case "control":
                yield from self._control(element, context)
            case "page" if context.zone is not Zone.HIDDEN:
                yield from self._slide(element, context)
        for child in element:
            yield from self._blocks(child, context)

    def _slide(self, page: Element, context: _Context) -> Iterator[Span]:
        if self._property(page, "background-objects-visible") != "false":
            self._used[_get(page, "master-page-name")] = None
        if self._property(page, "display-footer") == "true":
            for footer in page.getparent().iterfind("{*}footer-decl"):
                if _get(footer, "name") == _get(page, "use-footer-name"):
                    yield plain_span(footer.text or "", context.zone, is_repeated=True)

    def _control(self, shape: Element, context: _Context) -> Iterator[Span]:
        if (control := self._controls.get(_get(shape, "control"))) is not None:
            text = f"{_get(control, 'label')} {_get(control, 'current-value')}"
            yield plain_span(text, context.within(Zone.OBJECT).zone)

    def _paragraph(self, paragraph: Element, context: _Context) -> Iterator[Span]:
        if context.zone is Zone.CHART and _is_made_up(paragraph):
            return
        if context.is_repeated and _is_page_number(paragraph):
            context = context.within(Zone.OPTIONAL)
        found = list(self._inline(paragraph, context))
        for zone in dict.fromkeys(each[0] for each in found if isinstance(each, tuple)):
            stretches = (each[1] for each in found if isinstance(each, tuple) and each[0] is zone)
            yield span_of(stretches, zone, context.is_repeated)
        yield from (each for each in found if isinstance(each, Span))

    def _inline(self, element: Element, context: _Context) -> Iterator[tuple[Zone, Stretch] | Span]:
        def own(text: str | None) -> tuple[Zone, Stretch]:
            zone = Zone.HIDDEN if context.has_vanished else context.zone
            deleted = [self._deletions[each] for each in self._changes if each in self._deletions]
            stretch = Stretch(text or "", context.script, context.is_struck or bool(deleted))
            return Zone.OPTIONAL if any(deleted) else zone, stretch

        yield own(element.text)
        for child in element:
            name = _name(child)
            changes.follow(child, self._changes)
            if name == "fieldmark" and _get(child, "type").endswith("CHECKBOX"):
                yield own("☒" if any(_get(each, "value") == "true" for each in child) else "☐")
            elif name in _SPACES or (name in _CHANGING and _get(child, "fixed") != "true"):
                yield own(" ")
            elif name in ("note", "annotation", "ruby-text") or child.prefix == "draw":
                yield own("" if name == "annotation" else " ")
                yield from self._blocks(child, context)
            elif name not in _NOT_SHOWN:
                yield from self._inline(child, self._styled(child, context))
            yield own(child.tail)

    def _table(self, table: Element, context: _Context) -> Iterator[Span]:
        hidden: list[bool] = []
        for column in _own(table, "table-column"):
            hidden += [self._is_hidden(column)] * int(_get(column, "number-columns-repeated") or 1)
        spans = [
            span for shapes in table.iterfind("{*}shapes") for span in self._blocks(shapes, context)
        ]
        for row in _own(table, "table-row"):
            place, within = 0, self._styled(row, context)
            for cell in row:
                count = int(_get(cell, "number-columns-repeated") or 1)
                inner = within.within(Zone.HIDDEN) if any(hidden[place : place + 1]) else within
                if found := list(self._cell(cell, inner)):
                    spans += found * count * int(_get(row, "number-rows-repeated") or 1)
                place += count
        if spans and self._has_sheets and _name(table.getparent()) == "spreadsheet":
            yield plain_span(_get(table, "name"), context.zone, is_repeated=True)
        yield from spans

    def _cell(self, cell: Element, context: _Context) -> Iterator[Span]:
        if _name(cell) == "covered-table-cell" or _FAILURE.fullmatch(cell.findtext("{*}p") or ""):
            context = context.within(Zone.OPTIONAL)
        elif _get(cell, "formula") and context.zone is Zone.BODY:
            context = context.within(Zone.FORMULA)
        context = self._styled(cell, context)
        for child in cell:
            for span in self._blocks(child, context):
                if _name(child) != "p":
                    yield span
                elif span.zone is not Zone.CHART:
                    yield replace(span, equals=spellings.of_cell(_values(cell), span))
                else:
                    yield replace(span, equals=spellings.of_chart(span.text))


def _values(cell: Element) -> dict[str, str]:
    return {_local(key): value for key, value in cell.items()}


def _is_page_number(paragraph: Element) -> bool:
    """Such as "Page 1 of 3". The numbers are not compared, so neither are the words for them."""
    text = "".join(paragraph.itertext())
    has_number = paragraph.find(".//{*}page-number") is not None
    is_one_piece = paragraph.find(".//{*}tab") is None
    return has_number and is_one_piece and bool(_PAGE_NUMBER.fullmatch(text))


def _is_made_up(paragraph: Element) -> bool:
    """LibreOffice names what a chart's file leaves unnamed."""
    return bool(_MADE_UP_LABEL.fullmatch("".join(paragraph.itertext())))


def _list_numbers(root: Element, plain: str) -> Iterator[Span]:
    """The plain text has each list item indented, with its label before it."""
    items = root.xpath("//*[local-name()='list-item']/*[1] | //*[local-name()='h']")
    texts = {" ".join("".join(item.itertext()).split()) for item in items}
    for label, text in re.findall(r"(?m)^ {4,}([\w(\[]\S*) (.+)", plain):
        if " ".join(text.split()) in texts:
            yield replace(plain_span(label, Zone.LIST_NUMBER), text=f"{label} {text}")


def _own(table: Element, name: str) -> Iterator[Element]:
    """Its rows or columns, which may be grouped, without those of the tables within it."""
    for child in table:
        if _name(child) == name:
            yield child
        elif _name(child).endswith(("-group", "-rows", "-columns")):
            yield from _own(child, name)


def _name(element: Element) -> str:
    return _local(element.tag) if isinstance(element.tag, str) else ""


def _local(name: str) -> str:
    return name.rpartition("}")[2]


def _get(element: Element, name: str) -> str:
    return next((value for key, value in element.items() if _local(key) == name), "")
