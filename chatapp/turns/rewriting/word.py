"""A Word document whose text is replaced where it stands, so that all else in it stays."""

import io
import re
import zipfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from lxml import etree

from chatapp.turns.rewriting import pieces
from chatapp.turns.rewriting.changes import Revision
from chatapp.turns.rewriting.documents import REST, Document, Outcome, joined
from chatapp.turns.rewriting.pieces import Form, Piece

_BODY = re.compile(r"word/document\d*\.xml")
_BESIDE = re.compile(r"word/(footnotes|endnotes|header|footer)\d*\.xml")
_STYLES = "word/styles.xml"
_MOST_XML = 30_000_000  # bytes, since it is all in memory
_MOST_BYTES = 100_000_000
_NOT_XML = re.compile(r"[\x00-\x1f\ufffe\uffff]")
_SPACE = "{http://www.w3.org/XML/1998/namespace}space"
_BREAKS = ("tab", "ptab", "br", "cr", "sym", "oMath")
_UNSEEN = ("{*}del", "{*}moveFrom", "{*}rt")
_OFF = ("0", "false", "off")
_LONGEST_EXPONENT = 3  # characters; a longer superscript has words, which are rewritten
_ORDINAL = re.compile(r"\d[^\W\d]{2,4}")  # such as 1st, whose letters are raised but no exponent
_DEEPEST_STYLE = 10
_END = Piece(Form.LAYOUT, "")  # follows the pieces of each stretch

Format = dict[str, str]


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
        edited, styles = {}, _styles(source)
        for name, root in _parts(source):
            for nodes in _stretches(root, styles):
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
        sum(sizes.get(name, 0) for name in [*_names(archive), _STYLES]) > _MOST_XML
        or sum(sizes.values()) > _MOST_BYTES
    ):
        return None
    found: list[Piece] = []
    try:
        styles = _styles(archive)
        for _, root in _parts(archive):
            for nodes in _stretches(root, styles):
                found += [*pieces.paragraph("".join(n.text for n in nodes), most), _END]
    except (etree.XMLSyntaxError, zipfile.BadZipFile):
        return None
    return Word(found, ".docx", True, content) if any(p.is_editable for p in found) else None


def _names(archive: zipfile.ZipFile) -> list[str]:
    names = sorted(set(archive.namelist()))
    return [name for pattern in (_BODY, _BESIDE) for name in names if pattern.fullmatch(name)]


def _parts(archive: zipfile.ZipFile) -> Iterator[tuple[str, Any]]:
    return ((name, _parsed(archive, name)) for name in _names(archive))


def _parsed(archive: zipfile.ZipFile, name: str) -> Any:
    parser = etree.XMLParser(resolve_entities=False, no_network=True)
    return etree.fromstring(archive.read(name), parser)


def _styles(archive: zipfile.ZipFile) -> dict[str, Format]:
    """By id, each with what it inherits."""
    found = _parsed(archive, _STYLES).iterfind("{*}style") if _STYLES in archive.namelist() else ()
    own = {_value(e, "styleId"): _format(e) | _format(e.find("{*}rPr")) for e in found}
    styles = {}
    for key, style in own.items():
        styles[key] = base = style
        for _ in range(_DEEPEST_STYLE):
            base = own.get(base.get("basedOn", ""), {})
            styles[key] = base | styles[key]
    return styles


def _format(properties: Any) -> Format:
    found = () if properties is None else properties.iterchildren("{*}*")
    return {etree.QName(each).localname: _value(each, "val") for each in found}


def _value(element: Any, name: str) -> str:
    return str(element.get(f"{{{etree.QName(element).namespace}}}{name}", ""))


def _stretches(root: Any, styles: Mapping[str, Format]) -> Iterator[list[Any]]:
    """The text nodes of each paragraph, parted at tabs, line breaks, symbols and superscripts.

    What is struck out, deleted or hidden is in none, and so stays as it is.
    """
    space = etree.QName(root).namespace
    p, t = f"{{{space}}}p", f"{{{space}}}t"
    for hyphen in list(root.iter(f"{{{space}}}noBreakHyphen")):
        if next(hyphen.iterancestors(*_UNSEEN), None) is None:
            hyphen.tag, hyphen.text = t, "\N{NON-BREAKING HYPHEN}"
    for paragraph in root.iter(p):
        usual = styles.get(_format(paragraph.find("{*}pPr")).get("pStyle", ""), {})
        runs: list[list[tuple[bool, Any]]] = [[]]
        for node in paragraph.iter(t, *(f"{{*}}{name}" for name in _BREAKS)):
            if next(node.iterancestors(p, *_UNSEEN)) is not paragraph:  # or it is in a text box
                continue
            own = _format(node.getparent().find("{*}rPr"))
            look = usual | styles.get(own.get("rStyle", ""), {}) | own
            if any(look.get(name, "off") not in _OFF for name in ("strike", "dstrike", "vanish")):
                continue
            if node.tag != t:
                runs.append([])
            elif node.text:
                before = runs[-1][-1][1].text[-1] if runs[-1] else ""
                is_ordinal = _ORDINAL.fullmatch(before + node.text)
                runs[-1].append((look.get("vertAlign") == "superscript" and not is_ordinal, node))
        for run in runs:
            for is_raised, alike in groupby(run, lambda pair: pair[0]):
                nodes = [node for _, node in alike]
                if not is_raised or sum(len(node.text) for node in nodes) > _LONGEST_EXPONENT:
                    yield nodes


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
            own = own[:1] if _ORDINAL.match(old) else own  # or its figure would be raised too
            texts[Counter(own or [owners[max(start - 1, 0)]]).most_common(1)[0][0]] += new
        start += len(old)
    for node, new in zip(nodes, texts, strict=True):
        node.text = new
        node.set(_SPACE, "preserve")
