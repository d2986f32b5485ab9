"""The old format cannot strike text out. PowerPoint keeps that in a copy of the shape in the new
format, whose text is blanked out but has the same length.
"""

import io
import zipfile
import zlib
from itertools import accumulate, pairwise

from lxml import etree

from retrieval.reading.formats.package import SAFELY, Element, name_of
from retrieval.reading.omissions import Omitted
from retrieval.reading.parts import Source

_STRIKES = ("sngStrike", "dblStrike")
_LARGEST = 1 << 22  # bytes


def struck_positions(copy: memoryview | None, length: int, source: Source) -> set[int]:
    """If the copy does not fit the text, it is counted as something that was not understood."""
    if not copy:
        return set()
    try:
        with zipfile.ZipFile(io.BytesIO(copy)) as package:
            names = [name for name in package.namelist() if name.endswith("xml.xml")][:1]
            content = b"".join(package.open(name).read(_LARGEST) for name in names)
        if not any(each.encode() in content for each in _STRIKES):
            return set()
        root = etree.fromstring(content, etree.XMLParser(**SAFELY))
    except (zipfile.BadZipFile, zlib.error, etree.XMLSyntaxError):
        source.omit(Omitted.DAMAGED)
        return set()
    runs = [run for each in root.iter("{*}p") for run in (*each.iterchildren("{*}*"), each)]
    ends = [0, *accumulate(map(_length, runs))]
    if ends[-1] != length + 1:
        source.omit(Omitted.UNKNOWN)
        return set()
    return {
        position
        for run, bounds in zip(runs, pairwise(ends), strict=True)
        if any(each.get("strike") in _STRIKES for each in run.iterchildren("{*}rPr"))
        for position in range(*bounds)
    }


def _length(run: Element) -> int:
    if name_of(run) == "r":
        return len((run.findtext("{*}t") or "").encode("utf-16-le")) // 2
    return int(name_of(run) in ("p", "br", "fld"))
