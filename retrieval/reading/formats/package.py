"""The ZIP of XML files that Word, PowerPoint, Excel and EPUB each are."""

import posixpath
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import IO, Any
from urllib.parse import unquote

from lxml import etree

from retrieval.reading.limits import locked
from retrieval.reading.omissions import Omitted
from retrieval.reading.parts import Source

Element = Any  # lxml ships no types
SAFELY = {"resolve_entities": False, "no_network": True, "remove_comments": True}


@dataclass(frozen=True)
class Link:
    kind: str
    part: str


class Package:
    def __init__(self, source: Source) -> None:
        self.source = source
        self._archive = zipfile.ZipFile(source.path)
        members = self._archive.infolist()
        # zipfile gives no more of a member than the size that it declares.
        source.limits.check_unpacked(sum(member.file_size for member in members))
        if any(member.flag_bits & 1 for member in members):
            raise locked("file")
        self._members = {member.filename.replace("\\", "/").lower(): member for member in members}
        # Each drawing of a part asks for its links.
        self.links = lru_cache(maxsize=16)(self._links)
        self.as_plotted: Callable[[Element], Element] = lambda chart: chart
        """A workbook takes the values of its hidden cells out of its charts."""
        self.unread_pictures: set[str] = set()
        """Counted at the end, so that a repeated one counts once, and one that OCR reads never."""

    def close(self) -> None:
        if self.unread_pictures:
            self.source.omit(Omitted.PICTURE, len(self.unread_pictures))
        self._archive.close()

    def __contains__(self, part: str) -> bool:
        return part.lower() in self._members

    def open(self, part: str) -> IO[bytes]:
        return self._archive.open(self._members[part.lower()])

    def size(self, part: str) -> int:
        return self._members[part.lower()].file_size

    def under(self, folder: str) -> list[str]:
        """The parts in it at any depth, by their paths from there."""
        start = f"{folder.lower()}/"
        inner = (name for name in self._members if name.startswith(start))
        return [name.removeprefix(start) for name in inner if not name.endswith("/")]

    def tree(self, part: str) -> Element:
        with self.open(part) as file:
            return etree.parse(file, etree.XMLParser(**SAFELY)).getroot()

    def root_name(self, part: str) -> str:
        if not part.endswith(".xml"):
            return ""
        with self.open(part) as file:
            return name_of(next(etree.iterparse(file, ["start"], **SAFELY))[1])

    def stream(
        self, part: str, *names: str, span: tuple[float, float] | None = None
    ) -> Iterator[Element]:
        """The outermost elements of these names, each forgotten once the next is asked for.

        Progress is reported from one end of `span` to the other.
        """
        tags = [f"{{*}}{name}" for name in names]
        with self.open(part) as file:
            for count, (_, element) in enumerate(etree.iterparse(file, tag=tags, **SAFELY)):
                if span and count % 500 == 0:
                    self.source.report(
                        span[0] + (span[1] - span[0]) * file.tell() / self.size(part)
                    )
                if next(element.iterancestors(tags), None) is None:
                    yield element
                    element.clear()
                    for passed in (element, *element.iterancestors()):
                        while passed.getparent() is not None and passed.getprevious() is not None:
                            del passed.getparent()[0]

    def _links(self, part: str) -> dict[str, Link]:
        """Of an Office part, by their ids. Those that lead out of the file are left out."""
        folder, name = posixpath.split(part)
        listing = posixpath.join(folder, "_rels", f"{name}.rels")
        links = {
            link.get("Id"): Link(link.get("Type").rpartition("/")[2], beside(part, target))
            for link in (self.tree(listing) if listing in self else ())
            if (target := link.get("Target")) and link.get("TargetMode") != "External"
        }
        return {key: link for key, link in links.items() if link.part in self}

    def linked(self, part: str, *kinds: str) -> list[str]:
        links = self.links(part).values()
        return [link.part for kind in kinds for link in links if link.kind == kind]

    def target(self, part: str, element: Element | None, name: str = "id") -> str | None:
        """The part that an attribute such as `r:id`, of an element of `part`, leads to."""
        link = self.links(part).get(attribute(element, name) or "")
        return link.part if link else None

    def main_part(self) -> str | None:
        return next(iter(self.linked("", "officeDocument")), None)


def beside(part: str, address: str) -> str:
    path = posixpath.join("/", posixpath.dirname(part), unquote(address))
    return posixpath.normpath(path).lstrip("/")


def name_of(element: Element) -> str:
    """Without its namespace, which differs between Office's strict and usual formats."""
    return element.tag.rpartition("}")[2] if isinstance(element.tag, str) else ""


def attribute(element: Element | None, name: str) -> str | None:
    """One that has a namespace, whichever that is."""
    attributes = () if element is None else element.items()
    return next((value for key, value in attributes if key.endswith("}" + name)), None)


def is_on(element: Element | None, name: str = "val") -> bool:
    """Of an attribute that has no namespace."""
    return element is not None and element.get(name) in ("1", "true")
