"""JSON and JSON Lines as lines of "path.to.key: value", a paragraph for each record.

It streams, and it allows comments and trailing commas as the editors that write them do.
"""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from retrieval.reading.limits import UnreadableError
from retrieval.reading.omissions import Omitted
from retrieval.reading.parts import LONGEST_PART, Paragraph, Part

_TOKEN = re.compile(r'"(?:[^"\\\n]++|\\.?)*+"?|//.*|/\*.*?\*/|[{}\[\]:,]|[^\s{}\[\]:,"]+')
_LITERAL = re.compile(r"[{}\[\]:,]|-?[\d.][\d.eE+-]*|true|false|null|NaN|-?Infinity")
# Both cases of letters, so that a long number or a gene's sequence is not taken for it.
_BASE64 = re.compile(r"(?s)(?=.*[a-z])(?=.*[A-Z])(data:\S{,60},)?[A-Za-z0-9+/=\n]{1000,}")
_COMMENT = ("//", "/*")
_DEEPEST = 200


@dataclass
class _Container:
    path: str
    is_list: bool
    key: str | None = None
    records: int = 0
    items: int = 0

    @property
    def place(self) -> str:
        return ".".join(filter(None, [self.path, self.key]))


def is_json(head: str) -> bool:
    """Its last token may be cut off."""
    tokens = [token for token in _tokens([head]) if not token.startswith(_COMMENT)]
    return (
        tokens[:1] in (["{"], ["["])
        and len(tokens) > 1
        and all(token[0] == '"' or _LITERAL.fullmatch(token) for token in tokens[:-1])
        and (tokens[-1] in "]}" or len(tokens) > 4 or tokens[-1][0] == '"')
    )


def read(lines: Iterable[str], omissions: Counter[Omitted]) -> Iterator[Part]:
    held = ""
    listed = None  # the list to which the last line belongs
    for event in _values(_tokens(lines), omissions):
        if isinstance(event, Paragraph) or len(held) > LONGEST_PART:
            yield Paragraph(held)
            held, listed = "", None
        if isinstance(event, Paragraph):
            yield event
            continue
        within, value = event
        if within is listed:
            held += f", {value}"
        else:
            held += f"\n{within.place}: {value}" if within.place else f"\n{value}"
        listed = within if within.is_list else None
    yield Paragraph(held)


def _values(
    tokens: Iterable[str], omissions: Counter[Omitted]
) -> Iterator[tuple[_Container, str] | Paragraph]:
    """Each value with what holds it, and a paragraph wherever a record ends."""
    stack = [_Container("", is_list=True)]
    for token in tokens:
        within = stack[-1]
        if token.startswith(_COMMENT):
            yield _Container("", is_list=False), token
        elif token in ("{", "["):
            within.items += 1
            if len(stack) > _DEEPEST:
                raise UnreadableError("too_large", f"This JSON is over {_DEEPEST} levels deep.")
            stack.append(_Container(within.place, is_list=token == "["))
        elif token in ("}", "]") and len(stack) > 1:
            yield from _close(stack)
        elif token in (":", ",", "}", "]"):
            continue
        elif within.is_list or within.key is not None:
            value = _value(token)
            if _BASE64.fullmatch(value):
                omissions[Omitted.OBJECT] += 1
                value = "(binary data)"
            yield within, value
            within.key = None
            within.items += 1
        else:
            within.key = _value(token)
    if len(stack) > 1:  # it is cut short
        omissions[Omitted.DAMAGED] += 1


def _close(stack: list[_Container]) -> Iterator[tuple[_Container, str] | Paragraph]:
    closed, within = stack.pop(), stack[-1]
    if not closed.items and closed.path:
        yield within, "[]" if closed.is_list else "{}"
    within.key = None
    if closed.records > 1 and len(stack) <= 2:
        name = f" {closed.path}" if closed.path else ""
        yield Paragraph(f"The list{name} has {closed.items} items.")
    if within.is_list and not closed.is_list:
        within.records += 1
        if sum(each.is_list for each in stack) <= 2:
            yield Paragraph("")


def _value(token: str) -> str:
    if token[0] != '"':
        return token
    try:
        text: str = json.loads(token, strict=False)
    except ValueError:  # such as a Windows path with single backslashes
        return token.strip('"')
    return text


def _tokens(lines: Iterable[str]) -> Iterator[str]:
    rest = ""
    for line in lines:
        text, rest = rest + line, ""
        for token in _TOKEN.finditer(text):
            if token.end() == len(text):  # a long line comes in pieces
                rest = token[0]
            else:
                yield token[0]
    if rest:
        yield rest
