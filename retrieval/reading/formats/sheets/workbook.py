"""What .xlsx and .xlsb have in common: a package with a part for each sheet, and shared strings."""

import json
import os
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import IO, NamedTuple

from retrieval.reading.formats.package import Package
from retrieval.reading.formats.sheets import grid
from retrieval.reading.formats.sheets.styles import Font, Text
from retrieval.reading.omissions import Omitted
from retrieval.reading.parts import Part

Span = tuple[float, float]
"""The shares of the file that are read at the start and at the end of a sheet."""

_RICH = b"\xff"  # which UTF-8 never holds


class Tab(NamedTuple):
    name: str
    link: str
    is_hidden: bool


class SharedStrings:
    """Kept on disk, at eight bytes of memory each."""

    def __init__(self, texts: Iterable[Text], file: IO[bytes]) -> None:
        self._file = file.fileno()
        self._ends = array("Q", [0])
        for text in texts:
            data = text.encode() if isinstance(text, str) else _RICH + json.dumps(text).encode()
            self._ends.append(self._ends[-1] + file.write(data))
        file.flush()

    def __getitem__(self, index: int) -> Text:
        start, end = self._ends[index], self._ends[index + 1]
        data = os.pread(self._file, end - start, start)
        if not data.startswith(_RICH):
            return data.decode()
        return [(text, font and Font(*font)) for text, font in json.loads(data[1:])]


def read_sheets(
    package: Package, main: str, tabs: Sequence[Tab], read: Callable[[str, Span], Iterator[Part]]
) -> Iterator[Part]:
    links = package.links(main)
    for index, (name, link, is_hidden) in enumerate(tabs):
        if not link:  # a module of macros
            continue
        if is_hidden:
            package.source.omit(Omitted.HIDDEN_SHEET)
        elif link not in links:
            package.source.omit(Omitted.DAMAGED)
        else:
            span = (index / len(tabs), (index + 1) / len(tabs))
            package.source.report(span[0])
            yield from grid.titled(name, read(links[link].part, span))
