"""A reply in Markdown, as the statements that a passage could bear out."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import regex
from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from retrieval.terms import QUESTION_MARKS, STOP, sentences

COLONS = (":", "：")
ENDED = regex.compile(rf"{STOP}[\"”’')*_」]*$")

_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
_ORDINAL = re.compile(r"\s\d{1,2}\.$")
_OPENER = re.compile(r"[^\W\d]{1,4}[,，、]\s*")  # "No, ...", "Oui, ...", "はい、..."
_LONGEST = 600  # characters
_MOST_READ = 50_000


@dataclass(frozen=True)
class Claim:
    text: str
    lead: str = ""  # what introduces its list

    @property
    def whole(self) -> str:
        return f"{self.lead} {self.text}".strip()


def claims(reply: str, *, is_cut: bool = False) -> list[Claim]:
    """Code, headings and questions state nothing, and nor does a sentence that was cut off."""
    tree = SyntaxTreeNode(_MARKDOWN.parse(reply[:_MOST_READ]))
    found = list(_of_blocks(tree.children, ""))
    if is_cut and found and not ENDED.search(found[-1].text):
        found.pop()
    opener = _OPENER.match(found[0].text) if found and not found[0].lead else None
    if opener and length(rest := found[0].text[opener.end() :]) > 3:  # it answers, not states
        found[0] = Claim(rest)
    return [
        claim
        for claim in dict.fromkeys(found)
        if any(map(str.isalnum, claim.text)) and len(claim.whole) <= _LONGEST
        if not claim.text.endswith(QUESTION_MARKS)
    ]


def whole_sentences(text: str) -> list[tuple[int, int]]:
    """A full stop after a small number may only make it an ordinal, as in "am 4. März"."""
    spans: list[tuple[int, int]] = []
    for start, end in sentences(text):
        if spans and _ORDINAL.search(text[slice(*spans[-1])][-5:]) and text[start - 1] == " ":
            spans[-1] = spans[-1][0], end
        else:
            spans.append((start, end))
    return spans


def length(text: str) -> float:
    """In words, where two characters of a script without spaces are one."""
    wide = [each for each in text if each.isalnum() and unicodedata.east_asian_width(each) == "W"]
    rest = text.translate(dict.fromkeys(map(ord, wide), " "))
    return len(wide) / 2 + len(re.findall(r"\S*\w\S*", rest))


def _of_blocks(blocks: Sequence[SyntaxTreeNode], outer: str) -> Iterator[Claim]:
    lead = outer
    for block in blocks:
        if block.type == "paragraph":
            text = _plain(block)
            for start, end in whole_sentences(text):
                if (sentence := text[start:end]).endswith(COLONS):
                    lead = sentence
                else:
                    yield Claim(sentence, lead)
                    lead = outer
            continue
        if block.type == "table":
            yield from _of_table(block)
        elif block.type in ("bullet_list", "ordered_list"):
            for item in block.children:
                yield from _of_blocks(item.children, lead)
        elif block.type == "blockquote":
            yield from _of_blocks(block.children, lead)
        lead = outer


def _of_table(table: SyntaxTreeNode) -> Iterator[Claim]:
    header, *rows = [
        [*map(_plain, row.children)] for part in table.children for row in part.children
    ]
    for row in rows:
        yield Claim(row_in_words(header, row))


def row_in_words(header: Sequence[str], row: Sequence[str]) -> str:
    cells = zip(header, row, strict=False)
    return ", ".join(f"{name}: {cell}" if name else cell for name, cell in cells if cell) + "."


def _plain(node: SyntaxTreeNode) -> str:
    if node.type in ("softbreak", "hardbreak"):
        return "\n"
    if node.type in ("s", "image"):
        return ""
    return "".join(map(_plain, node.children)) if node.children else node.content
