"""Streams the body of a Word document, so that memory does not grow with its length."""

from collections.abc import Callable, Iterator

from lxml import etree

from retrieval.reading.formats.package import Element, Package, name_of

_DEPTH_OF_BLOCKS = 2  # under the document and its body


def stream(
    package: Package, main: str, report: Callable[[float], None] | None = None
) -> Iterator[Element]:
    """Whatever the body holds, but in place of a table whatever that holds.

    Each is given once the next has been parsed, so that a row can tell whether it is the last, and
    is then forgotten.
    """
    report = report or package.source.report
    waiting, depth, outer, count = None, 0, "", 0
    with package.open(main) as file:
        for event, element in etree.iterparse(
            file, ("start", "end"), resolve_entities=False, no_network=True, remove_comments=True
        ):
            if event == "start":
                if depth == _DEPTH_OF_BLOCKS:
                    outer = name_of(element)
                depth += 1
                continue
            depth -= 1
            if depth != _DEPTH_OF_BLOCKS + (outer == "tbl") or name_of(element) == "tblPr":
                continue
            if waiting is not None:
                yield waiting
                _forget(waiting, element)
            waiting, count = element, count + 1
            if count % 500 == 0:
                report(file.tell() / package.size(main))
    if waiting is not None:
        yield waiting


def _forget(element: Element, following: Element) -> None:
    parent = element.getparent()
    element.clear()
    parent.remove(element)
    if name_of(parent) == "tbl" and following.getparent() is not parent:
        parent.getparent().remove(parent)
