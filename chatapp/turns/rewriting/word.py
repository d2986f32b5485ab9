"""A Word document whose text is replaced where it stands, so that all else in it stays."""

import io
import re
import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from lxml import etree

from chatapp.turns.rewriting import pieces
from chatapp.turns.rewriting.changes import Revision
from chatapp.turns.rewriting.documents import REST, Document, Outcome, joined
from chatapp.turns.rewriting.pieces import Form, Piece

_BODY = re.compile(r"word/document\d*\.xml")
_BESIDE = re.compile(r"word/(footnotes|endnotes|header|footer)\d*\.xml")
_MOST_XML = 30_000_000  # bytes, since it is all in memory
_MOST_BYTES = 100_000_000
_NOT_XML = re.compile(r"[\x00-\x1f\ufffe\uffff]")
_SPACE = "{http://www.w3.org/XML/1998/namespace}space"
_END = Piece(Form.LAYOUT, "")  # follows the pieces of each stretch


@dataclass(frozen=True)
class Word(Document):
    original: bytes = b""

    def write(self, outcomes: Sequence[Outcome]) -> bytes:
        """With fewer outcomes than pieces, the rest stays as it is, behind a mark."""
        rest = [Outcome(piece.text) for piece in self.pieces[len(outcomes) :]]
        if rest:
            rest[0] = Outcome(f"{REST} {rest[0].text}")
        pairs = iter(zip(self.pieces, [*outcomes, *rest], strict=True))
        source, written = zipfile.ZipFile(io.BytesIO(self.original)), io.BytesIO()
        edited = {}
        for name, root in _parts(source):
            for nodes in _stretches(root):
                own = []
                while (pair := next(pairs))[0] is not _END:
                    own.append(pair)
                _replace(nodes, _NOT_XML.sub(" ", joined(own)))
            edited[name] = etree.tostring(root, encoding="UTF-8", standalone=True)
        with zipfile.ZipFile(written, "w", zipfile.ZIP_DEFLATED) as target:
            for name in dict.fromkeys(source.namelist()):
                target.writestr(name, edited.get(name) or source.read(name))
        return written.getvalue()


def read(content: bytes, most: int) -> Word | None:
    """None for any other archive, for one too large, and for one whose text is in pictures."""
    archive = zipfile.ZipFile(io.BytesIO(content))
    sizes = {each.filename: each.file_size for each in archive.infolist()}
    if (
        sum(sizes[name] for name in _names(archive)) > _MOST_XML
        or sum(sizes.values()) > _MOST_BYTES
    ):
        return None
    found: list[Piece] = []
    try:
        for _, root in _parts(archive):
            for nodes in _stretches(root):
                found += [*pieces.paragraph("".join(n.text for n in nodes), most), _END]
    except (etree.XMLSyntaxError, zipfile.BadZipFile):
        return None
    return Word(found, ".docx", True, content) if any(p.is_editable for p in found) else None


def _names(archive: zipfile.ZipFile) -> list[str]:
    names = sorted(set(archive.namelist()))
    return [name for pattern in (_BODY, _BESIDE) for name in names if pattern.fullmatch(name)]


def _parts(archive: zipfile.ZipFile) -> Iterator[tuple[str, Any]]:
    parser = etree.XMLParser(resolve_entities=False, no_network=True)
    return ((name, etree.fromstring(archive.read(name), parser)) for name in _names(archive))


def _stretches(root: Any) -> Iterator[list[Any]]:
    """The text nodes of each paragraph, parted at tabs and line breaks."""
    space = etree.QName(root).namespace
    p, t, *breaks = (f"{{{space}}}{name}" for name in ("p", "t", "tab", "br", "cr"))
    for paragraph in root.iter(p):
        runs: list[list[Any]] = [[]]
        for node in paragraph.iter(t, *breaks):
            if next(node.iterancestors(p)) is not paragraph:  # it is in a text box
                continue
            if node.tag != t:
                runs.append([])
            elif node.text:
                runs[-1].append(node)
        yield from filter(None, runs)


def _replace(nodes: Sequence[Any], text: str) -> None:
    """Words that stay keep their formatting. New ones get that of most of those they replace."""
    owners = [at for at, node in enumerate(nodes) for _ in node.text]  # of each character
    texts, start = [""] * len(nodes), 0
    for old, new in Revision("", "".join(node.text for node in nodes), text).exact_spans:
        own = owners[start : start + len(old)]
        if old == new:
            for at, sign in zip(own, new, strict=True):
                texts[at] += sign
        else:
            texts[Counter(own or [owners[max(start - 1, 0)]]).most_common(1)[0][0]] += new
        start += len(old)
    for node, new in zip(nodes, texts, strict=True):
        node.text = new
        node.set(_SPACE, "preserve")
