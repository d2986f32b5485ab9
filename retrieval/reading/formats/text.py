"""Tells the formats that are text apart, and reads the two plainest: prose and source code."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import PurePath
from typing import TextIO

from retrieval.reading.encodings import open_text
from retrieval.reading.formats import delimited, html, json_values, mail, markdown
from retrieval.reading.limits import UnreadableError
from retrieval.reading.long_lines import in_pieces, whole_lines
from retrieval.reading.omissions import Omitted
from retrieval.reading.parts import LONGEST_PART, Code, Paragraph, Part, Source

Reader = Callable[[Iterable[str], Counter[Omitted]], Iterator[Part]]

TABLE_SUFFIXES = ("csv", "tsv", "tab", "psv")

_HEAD = 1 << 16
_BARE_FENCE = re.compile(r"(`{3,}|~{3,}) ?\w*\s*")
_CODE_SUFFIXES = set(
    """
    asm bash bat c cc cfg cjs clj cmake conf cpp cs css cu dart diff dockerfile el erl ex exs fs
    go gradle groovy h hpp hs ini java jl js jsx kt kts lua m makefile mjs ml nix patch php pl
    proto ps1 py pyi r rb rs scala scss sh sql svelte swift tex tf toml ts tsx vb vue xml yaml
    yml zig zsh
    """.split()
)
_PAGE = re.compile(
    r"\s*(<\?xml[^>]*>\s*)?(<!--(?:(?!-->).)*-->\s*)*<(!doctype html|html|head|body|meta|title)\b",
    re.IGNORECASE | re.DOTALL,
)
_FRAGMENT = re.compile(
    r"\s*<(div|p|table|h[1-6]|ul|ol|section|article|main|span|style)\b", re.IGNORECASE
)
_LINE_OF_CODE = re.compile(
    r"[{};]\s*$|^\s*(def|class|import|from \S+ import|#include) ", re.MULTILINE
)


def read(source: Source) -> Iterator[Part]:
    with source.path.open("rb") as file:
        start = file.read(_HEAD)
        file.seek(0)
        if mail.is_mail(start):
            yield from mail.read(source, file)
            return
        text = open_text(file, html.declared_encoding(start[:4096]))
        head = text.read(_HEAD)
        text.seek(0)
        reader = reader_for(head, PurePath(source.name).name.rpartition(".")[2].lower())
        size = source.path.stat().st_size
        yield from reader(_lines(text, lambda: source.report(file.tell() / size)), source.omissions)


def reader_for(head: str, suffix: str) -> Reader:
    """The content decides. The name settles only what the content leaves open."""
    if head.startswith("{\\rtf"):
        raise UnreadableError("unsupported", "This is an RTF file. Save it as .docx or PDF.")
    if suffix in _CODE_SUFFIXES:
        return code
    if _PAGE.match(head):
        return html.parts
    if suffix in ("md", "markdown", "mdx"):
        return markdown.read
    if _FRAGMENT.match(head) or (suffix in ("html", "htm") and "</" in head):
        return html.parts
    if json_values.is_json(head):
        return json_values.read
    bare = "".join(_unfenced(head.splitlines(keepends=True)))
    if bare != head and suffix not in TABLE_SUFFIXES and delimited.sniff(bare, expected=False):
        return markdown.read
    if dialect := delimited.sniff(bare, expected=suffix in TABLE_SUFFIXES):
        rows = whole_lines if bare == head else lambda lines: _unfenced(whole_lines(lines))
        return lambda lines, _: delimited.read(rows(lines), dialect)
    if head.startswith(("#!", "<?")) or len(_LINE_OF_CODE.findall(head)) > head.count("\n") / 4 + 1:
        return code
    return markdown.read if markdown.is_markdown(head) else prose


def _lines(text: TextIO, report: Callable[[], None]) -> Iterator[str]:
    unreported = 0
    for line in in_pieces(text):
        yield line.replace("\0", "")
        unreported += len(line)
        if unreported > _HEAD:
            report()
            unreported = 0


def _unfenced(lines: Iterable[str]) -> Iterator[str]:
    """A table copied from a chat has Markdown's fence around it. In a quoted cell, one is text."""
    quotes = 0
    for line in lines:
        if quotes % 2 or not _BARE_FENCE.fullmatch(line):
            yield line
        quotes += line.count('"')


def prose(lines: Iterable[str], _: Counter[Omitted]) -> Iterator[Part]:
    return map(Paragraph, _gather(lines, lambda before, _: not before.strip()))


def code(lines: Iterable[str], _: Counter[Omitted]) -> Iterator[Part]:
    """A block for each definition: one begins where an unindented line follows an empty one."""
    return map(Code, _gather(lines, lambda before, line: not before.strip() and line[:1] > " "))


def _gather(lines: Iterable[str], divides: Callable[[str, str], bool]) -> Iterator[str]:
    held: list[str] = []
    length = 0
    for line in lines:
        if held and (length > LONGEST_PART or divides(held[-1], line)):
            yield "".join(held)
            held, length = [], 0
        held.append(line)
        length += len(line)
    yield "".join(held)
