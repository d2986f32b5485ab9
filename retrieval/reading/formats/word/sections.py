"""Each section says, at its end, how it numbers its notes and which headers it shows."""

from collections.abc import Iterable, Iterator
from functools import cached_property

from retrieval.reading.formats.package import Element, Package, attribute, name_of
from retrieval.reading.formats.word.body import stream
from retrieval.reading.formats.word.notes import USUAL_STYLES, Counting
from retrieval.reading.formats.word.styles import is_on, setting, whole


class Sections:
    def __init__(self, package: Package, main: str, settings: Element | None) -> None:
        self.shown_margins: set[str | None] = set()
        """The parts of the headers and footers, once the body has been watched."""
        self._package, self._main, self._settings = package, main, settings
        self._margins: dict[tuple[str, str], str | None] = {}

    def watching(self, body: Iterable[Element]) -> Iterator[Element]:
        for element in body:
            for section in _sections(element):
                self._note_margins(section)
            yield element

    def counting(self, kind: str, section: int) -> Counting:
        if section < len(self._countings):
            return self._countings[section][kind]
        return self._counting(kind, None)

    @cached_property
    def _countings(self) -> list[dict[str, Counting]]:
        """This takes a pass of its own, which only a document with notes pays for."""
        body = stream(self._package, self._main, lambda _: self._package.source.report(0))
        return [
            {kind: self._counting(kind, section) for kind in USUAL_STYLES}
            for element in body
            for section in _sections(element)
        ]

    def _counting(self, kind: str, section: Element | None) -> Counting:
        def rule(name: str) -> str | None:
            path = f"{kind}Pr/{name}"
            return setting(section, path) or setting(self._settings, path)

        style = rule("numFmt") or USUAL_STYLES[kind]
        start, restart = whole(rule("numStart"), 1), rule("numRestart")
        return Counting(style, start, restart == "eachSect", restart == "eachPage")

    def _note_margins(self, section: Element) -> None:
        """A section keeps those of the one before, except where it names its own."""
        for each in section.iterchildren("{*}headerReference", "{*}footerReference"):
            pages = attribute(each, "type") or "default"
            self._margins[name_of(each), pages] = self._package.target(self._main, each)
        is_off = {
            "first": not is_on(section, "titlePg"),
            "even": not is_on(self._settings, "evenAndOddHeaders"),
        }
        self.shown_margins.update(
            part for (_, pages), part in self._margins.items() if not is_off.get(pages)
        )


def _sections(element: Element) -> Iterator[Element]:
    found = element.iter("{*}sectPr")
    return (each for each in found if name_of(each.getparent()) != "sectPrChange")
