"""Finds the present version of each slide. A fast save leaves the earlier ones in the file."""

import zlib
from dataclasses import dataclass, field

from retrieval.reading.formats.ole.ppt.kinds import EXTENSIONS, Kind
from retrieval.reading.formats.ole.records import MISSING, Record, integer, record_at, wide
from retrieval.reading.formats.ole.storage import Storage
from retrieval.reading.limits import Limits, UnreadableError, damaged, locked

_ENCRYPTED = 0xF3D1C4DF
_SLIDES, _MASTERS, _NOTES = range(3)


@dataclass(frozen=True)
class Slide:
    """Also a master, or a page of notes."""

    record: Record
    identity: int = 0
    outline: list[list[Record]] = field(default_factory=list)
    """The atoms of each placeholder's text, where they are kept apart from the shapes."""


class Deck:
    def __init__(self, storage: Storage) -> None:
        self._stream = storage.stream("PowerPoint Document")
        user = storage.stream("Current User")
        edit = record_at(self._stream, integer(user, 16))
        if integer(user, 12) == _ENCRYPTED or "EncryptedSummary" in storage:
            raise locked("PowerPoint file")
        if edit.kind != Kind.EDIT:
            if "Header" in storage or "PersistentStorage Directory" in storage:
                raise UnreadableError(
                    "unsupported", "This file is from PowerPoint 95 or earlier. Save it as .pptx."
                )
            raise damaged("PowerPoint file")
        if integer(edit.body, 28):
            raise locked("PowerPoint file")
        self._offsets = self._directory(integer(user, 16))
        self.document = self._saved(integer(edit.body, 16))
        if self.document.kind != Kind.DOCUMENT:
            raise damaged("PowerPoint file")
        self.slides = self._list(_SLIDES)
        self.masters = {each.identity: each for each in self._list(_MASTERS)}
        self.notes = {each.identity: each for each in self._list(_NOTES)}
        fonts = self.document.descendants(Kind.ENVIRONMENT, Kind.FONTS, Kind.FONT)
        self.fonts = {index: wide(font.body[:64]) for index, font in enumerate(fonts)}
        objects = self.document.descendants(Kind.OBJECTS, Kind.EMBEDDED, Kind.OBJECT)
        self._objects = {integer(each.body, 8): integer(each.body, 16) for each in objects}
        later = self.document.find(Kind.DOCUMENT_INFO, *EXTENSIONS, Kind.LATER_OUTLINE)
        self.later_styles = {
            (integer(entry.body), entry.instance): styles
            for entry, styles in zip(
                later.children(Kind.LATER_OUTLINE_ENTRY),
                later.children(Kind.LATER_STYLES),
                strict=False,
            )
        }

    def embedded(self, identity: int, limits: Limits) -> bytes:
        """Empty for a link, a film or a control, and for a file that is damaged."""
        stored = self._saved(self._objects.get(identity, -1))
        if stored.kind != Kind.OBJECT_STORAGE:
            return b""
        if not stored.instance:
            return bytes(stored.body)
        try:
            return zlib.decompressobj().decompress(stored.body[4:], limits.file_bytes + 1)
        except zlib.error:
            return b""

    def _saved(self, identity: int) -> Record:
        """Each is handed out once, so that no file can multiply its own size."""
        offset = self._offsets.pop(identity, None)
        return MISSING if offset is None else record_at(self._stream, offset)

    def _directory(self, position: int) -> dict[int, int]:
        offsets: dict[int, int] = {}
        seen = set()
        while position and position not in seen:
            seen.add(position)
            edit = record_at(self._stream, position).body
            entries, at = record_at(self._stream, integer(edit, 12)).body, 0
            while at < len(entries):
                count, first = divmod(integer(entries, at), 1 << 20)
                for index in range(min(count, (len(entries) - at) // 4)):
                    offsets.setdefault(first + index, integer(entries, at + 4 + 4 * index))
                at += 4 + 4 * count
            position = integer(edit, 8)
        return offsets

    def _list(self, which: int) -> list[Slide]:
        slides: list[Slide] = []
        for listed in self.document.children(Kind.SLIDE_LIST):
            for atom in listed.children() if listed.instance == which else ():
                if atom.kind == Kind.SLIDE_ENTRY:
                    slides.append(Slide(self._saved(integer(atom.body)), integer(atom.body, 12)))
                elif slides and atom.kind == Kind.TEXT_HEADER:
                    slides[-1].outline.append([atom])
                elif slides and slides[-1].outline:
                    slides[-1].outline[-1].append(atom)
        return slides
