"""An OpenDocument file: its styles, and its body as a stream."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import IO

from lxml import etree

from retrieval.reading.formats.opendocument.styles import Styles
from retrieval.reading.formats.package import SAFELY, Element, Package, name_of
from retrieval.reading.limits import locked, unknown_kind

CONTENT = "content.xml"

_MANIFEST = "META-INF/manifest.xml"
# These can be as long as the file, so they are handed on before their children are parsed.
_LONG = set(
    "body text presentation drawing spreadsheet section table table-rows table-row-group".split()
)


class Document:
    """`body` is `office:text` or its like. Walk it with `children`, once."""

    def __init__(self, package: Package, content: IO[bytes]) -> None:
        self.package = package
        self.source = package.source
        self._content = content
        self._events = etree.iterparse(content, ["start", "end"], **SAFELY)
        self._open = [next(self._events)[1]]
        self._passed = 0
        stored = list(package.tree("styles.xml")) if "styles.xml" in package else []
        own = []
        self._outer = self.children(self._open[0])
        for child in self._outer:
            if name_of(child) == "body":
                break
            own.append(deepcopy(child))
        else:
            raise unknown_kind()
        # The two files name their automatic styles apart, so P1 may be in both.
        self.styles = Styles(
            [*(each for each in stored if name_of(each) != "automatic-styles"), *own]
        )
        self.master_styles = Styles(stored) if stored else self.styles
        self.masters: list[Element] = [
            master for each in stored or own if name_of(each) == "master-styles" for master in each
        ]
        self._inner = self.children(child)
        self.body: Element = next(self._inner)
        self.kind = name_of(self.body)
        """Such as "text", "presentation" or "spreadsheet"."""

    def children(self, parent: Element) -> Iterator[Element]:
        """Of any element. Those of a long one are forgotten as they pass."""
        if parent is not self._open[-1]:
            yield from (child for child in parent if name_of(child))
            return
        for event, child in self._events:
            if event == "end":
                self._open.pop()
                return
            self._open.append(child)
            if name_of(child) not in _LONG:
                self._finish(child)
            yield child
            if self._open[-1] is child:
                for _ in self.children(child):
                    pass
            while child.getprevious() is not None:
                del parent[0]
            self._passed += 1
            if self._passed % 200 == 0:
                self.report()

    def report(self) -> None:
        self.source.report(self._content.tell() / self.package.size(CONTENT))

    def _finish(self, element: Element) -> None:
        for count, (event, each) in enumerate(self._events, 1):
            if each is element and event == "end":
                break
            if count % 100_000 == 0:
                self.report()
        self._open.pop()


@contextmanager
def opened(package: Package) -> Iterator[Document]:
    if _MANIFEST in package and package.tree(_MANIFEST).find("*/{*}encryption-data") is not None:
        raise locked("OpenDocument file")
    with package.open(CONTENT) as content:
        yield Document(package, content)
