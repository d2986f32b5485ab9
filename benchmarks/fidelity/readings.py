"""Turns each program's output into a reference."""

import email
import email.policy
import re
import subprocess
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from lxml import html

from benchmarks.fidelity import opendocument, programs, tokens
from benchmarks.fidelity.opendocument import Element
from benchmarks.fidelity.reference import Reference, Span, Zone, equation_span, plain_span, span_of
from benchmarks.fidelity.tokens import Stretch

_INLINE = set("a abbr b bdi bdo cite code del em font i ins kbd mark q s samp small span".split())
_INLINE |= set("strike strong sub sup time tt u var wbr".split())
_SCRIPTS = {"sup": tokens.RAISED, "sub": tokens.LOWERED}
_HIDDEN = re.compile(r"display:\s*none|visibility:\s*hidden")
_INTERNAL_ADDRESS = re.compile(r'<"?/o=[^>]*>', re.IGNORECASE)  # Exchange's, which nobody is shown
_MARGIN_LINES = 3
_PAGE_NUMBER = re.compile(r"\W*(\d+)\W*")


def reference(file: Path, output: Path) -> Reference | None:
    if not output.stat().st_size:
        return None
    match output.suffix:
        case ".txt":
            return Reference(list(_pages(output.read_text(errors="replace"))), knows_styles=False)
        case ".html":
            return Reference(list(_web_page(output.read_text())))
        case ".eml":
            return Reference(list(_message(output)), knows_styles=False)
    plain = programs.plain_text(output)
    text = plain.read_text("utf-8-sig", "replace") if plain.exists() else ""
    return Reference(opendocument.read(output, text, has_sheets=file.suffix.lower() != ".csv"))


def _pages(text: str) -> Iterator[Span]:
    """A page's own number need not be held, and a running head need be held only once."""
    text = text.replace("\xad\n", "")
    pages = [[line for line in page.split("\n") if line.strip()] for page in text.split("\f")]
    margins = [{*page[:_MARGIN_LINES], *page[-_MARGIN_LINES:]} for page in pages]
    seen = Counter(line for margin in margins for line in margin)
    for number, (page, margin) in enumerate(zip(pages, margins, strict=True), 1):
        for line in page:
            found = _PAGE_NUMBER.fullmatch(line)
            is_folio = line in margin and found is not None and found[1] == str(number)
            zone = Zone.OPTIONAL if is_folio else Zone.BODY
            yield plain_span(line, zone, is_repeated=line in margin and seen[line] > 1)


def _message(path: Path) -> Iterator[Span]:
    message = email.message_from_bytes(path.read_bytes(), policy=email.policy.default)
    for field, written in message.raw_items():
        if field.lower() in ("subject", "from", "to", "cc"):
            bare = " ".join(_INTERNAL_ADDRESS.sub("", written).split())
            yield plain_span(
                str(email.policy.default.header_factory("Subject", bare)), is_repeated=True
            )
    if (body := message.get_body(("html", "plain"))) is None:
        return
    text = body.get_content()
    if body.get_content_subtype() == "html":
        command = [*programs.PANDOC, "--from=html+raw_html"]
        yield from _web_page(subprocess.check_output(command, input=text, text=True))
    else:  # Outlook writes each link's address after it, which the message does not show
        yield from map(plain_span, re.sub(r"<(https?|mailto):[^>]*>", "", text).splitlines())


def _web_page(text: str) -> Iterator[Span]:
    parser = html.HTMLParser(encoding="utf-8", huge_tree=True, remove_comments=True)
    root = html.document_fromstring(f"<body>{text}".encode(), parser)
    for key, group in groupby(_flow(root, Zone.BODY, Stretch("")), lambda each: each[0]):
        pieces = [piece for _, piece in group]
        yield from (piece for piece in pieces if isinstance(piece, Span))
        if key:
            yield span_of((piece for piece in pieces if isinstance(piece, Stretch)), key)


def _flow(
    element: Element, zone: Zone, style: Stretch
) -> Iterator[tuple[Zone | None, Stretch | Span]]:
    """Text with its zone, and no zone where a block begins or ends."""
    tag = element.tag
    if tag in ("script", "style", "template", "noscript", "title", "select", "rp", "rt"):
        return
    is_hidden = _HIDDEN.search(element.get("style", "")) or element.get("hidden") is not None
    if is_hidden or zone is Zone.HIDDEN:
        zone = Zone.HIDDEN
    elif tag == "nav" or element.get("role") in ("navigation", "search"):
        zone = Zone.NAVIGATION
    elif zone is Zone.BODY and tag not in _INLINE and element.get("class"):
        zone = Zone.STYLED
    if tag == "math":
        yield None, equation_span((number.text or "" for number in element.iter("mn")), zone)
        return
    is_struck = style.is_struck or tag in ("del", "s", "strike")
    style = Stretch(element.text or "", _SCRIPTS.get(tag, style.script), is_struck)
    edge = [] if tag in _INLINE else [(None, Stretch(""))]
    yield from edge
    yield zone, style
    for child in element:
        yield from _flow(child, zone, style)
        yield zone, Stretch(child.tail or "", style.script, is_struck)
    yield from edge
