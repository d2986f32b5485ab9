"""A flow of paragraphs and tables: the body, or a cell, a text box, a note or a header."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from retrieval.reading import marks
from retrieval.reading.formats.nesting import flattened, without_headings
from retrieval.reading.formats.package import Element, attribute, name_of
from retrieval.reading.formats.word.content import Document, Objects, Within, holds_text, unwrapped
from retrieval.reading.formats.word.runs import Line
from retrieval.reading.formats.word.styles import child, is_on
from retrieval.reading.formats.word.tables import Table
from retrieval.reading.marks import Run
from retrieval.reading.omissions import Omitted
from retrieval.reading.parts import END_OF_TABLE, LONGEST_PART, Heading, Paragraph, Part


@dataclass
class _Unfinished:
    """Paragraphs that go on in the next one."""

    runs: list[Run] = field(default_factory=list)
    objects: list[tuple[Element, Within]] = field(default_factory=list)


@dataclass(frozen=True)
class Story:
    document: Document
    objects: Objects

    def blocks(self, elements: Iterable[Element], around: Within) -> Iterator[Part]:
        """A row may come without its table, so that a long table can be streamed."""
        unfinished = _Unfinished()
        table: Table | None = None
        for element, within in unwrapped(elements, around):
            name = name_of(element)
            if name == "p":
                yield from self._paragraph(element, within, unfinished)
            elif name in ("tbl", "tr", "altChunk"):
                yield from self._finish(unfinished)
                if name != "tr":
                    yield from self._object(element, within)
                    continue
                owner = next(element.iterancestors("{*}tbl"), element)
                if table is None or table.element is not owner:
                    table = Table(self.document, owner, self.blocks)
                    yield END_OF_TABLE
                yield from table.read(element, within)
            elif name in ("r", "oMath", "oMathPara"):
                line = Line(self.document, [element], "", within)
                unfinished.runs += line.runs()
                unfinished.objects += line.objects
                yield from self._finish(unfinished)
            else:
                self.document.pass_over(element)
        yield from self._finish(unfinished)

    def note(self, kind: str, note: Element) -> str:
        """With its mark before it, or nothing for one that the document does not show."""
        notes, key = self.document.notes, attribute(note, "id") or ""
        if attribute(note, "type") not in (None, "normal"):  # the line above the notes
            return ""
        if (kind, key) not in notes.labels and (kind != "comment" or (kind, key) in notes.hidden):
            if holds_text(note):
                self.document.source.omit(Omitted.HIDDEN_TEXT)
            return ""
        mark, text = notes.mark(kind, key), flattened(self.blocks(note, Within()))
        if label := notes.own_labels.get((kind, key)):  # it is typed again before the note
            text = re.sub(rf"^\s*({re.escape(marks.raised(label))}|{re.escape(label)}\s)", "", text)
        author = attribute(note, "author")
        return f"{mark} {author}: {text}" if author else f"{mark} {text}"

    def _paragraph(self, element: Element, within: Within, before: _Unfinished) -> Iterator[Part]:
        styles = self.document.styles
        style, mark = styles.of(element), child(element, "pPr/rPr")
        line = Line(self.document, element, style, within)
        runs = line.runs()
        stays = any(run.text.strip() and not run.is_struck for run in runs)
        stands_alone = not before.runs
        if runs and before.runs and before.runs[-1].is_struck and runs[0].is_struck:
            before.runs.append(Run(" ", is_struck=True))  # the deleted end of a paragraph
        before.runs += runs
        before.objects += line.objects
        is_gone = child(mark, "del") is not None or child(mark, "moveFrom") is not None
        # A special one parts a heading from the text that follows on its line.
        is_hidden = styles.look(mark, style, within.place).is_hidden and not is_on(
            mark, "specVanish"
        )
        is_drop_cap = attribute(child(element, "pPr/framePr"), "dropCap") in ("drop", "margin")
        if stays and (is_gone or is_hidden or is_drop_cap):
            if len(before.runs) > LONGEST_PART:
                yield from self._finish(before)
        elif is_gone or (is_hidden and not stays):
            if stands_alone:  # or it lies between two that are joined
                yield from self._finish(before)
        else:
            label = self.document.lists.label(styles.lineage(element), self.document.source)
            is_empty_section_end = not runs and child(element, "pPr/sectPr") is not None
            before.runs.insert(0, Run("" if is_empty_section_end else label))
            yield from self._finish(before, styles.heading_level(element))
        if child(element, "pPr/sectPr") is not None:
            self.document.notes.section += 1

    def _finish(self, unfinished: _Unfinished, level: int | None = None) -> Iterator[Part]:
        runs, objects = unfinished.runs, unfinished.objects
        unfinished.runs, unfinished.objects = [], []
        if runs:
            text = marks.joined(runs)
            yield Paragraph(text) if level is None else Heading(text, level)
        for element, within in objects:
            yield from without_headings(self._object(element, within))

    def _object(self, element: Element, within: Within) -> Iterator[Part]:
        if name_of(element) == "tbl":
            yield from self.blocks(element, within)
            return
        for found in self.objects(element):
            if not isinstance(found, Part):
                yield from self.blocks(found, Within(within.is_deleted))
                yield END_OF_TABLE
            elif within.is_deleted:
                yield Paragraph(marks.struck(flattened([found])))
            else:
                yield found
        yield END_OF_TABLE


def appendix(title: str, texts: Iterable[str]) -> Iterator[Part]:
    for count, text in enumerate(filter(str.strip, texts)):
        if not count:
            yield Heading(title, 0)
        yield Paragraph(text)


def margins(found: Iterable[tuple[Story, Element, bool]]) -> Iterator[Part]:
    """Headers and footers, each with whether any page shows it. What they repeat is given once."""
    texts: dict[str, None] = {}
    wordings: dict[bool, set[str]] = {True: {""}, False: set()}
    for story, margin, is_shown in found:
        source = story.document.source
        wordings[is_shown].add("".join(each.text or "" for each in margin.iter("{*}t")).strip())
        if is_shown:
            texts |= dict.fromkeys(flattened([part]) for part in story.blocks(margin, Within()))
    if switched_off := wordings[False] - wordings[True]:
        source.omit(Omitted.HIDDEN_TEXT, len(switched_off))
    return appendix("Headers and footers", texts)
