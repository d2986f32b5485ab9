"""The few properties of CSS that change what a page says, under rules with simple selectors."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import Any

import tinycss2

Declarations = tuple[tuple[str, str, bool], ...]
"""Each property, its value, and whether that is important."""

LONGEST_SHEET = 1 << 20
"""Characters that are read of a linked sheet, or of all those within a page."""

_PROPERTIES = {
    **{name: name for name in ("display", "visibility", "vertical-align", "text-decoration")},
    **{name: name for name in ("font-family", "font-size", "list-style")},
    "font": "font-family",
    "baseline-shift": "vertical-align",
    "text-decoration-line": "text-decoration",
    "list-style-type": "list-style",
}
_COMPOUND = re.compile(r"(?:\*|[\w-]+)?(?:[.#][\w-]+)*")
_KEY = re.compile(r"[.#]?[\w-]+")
_WIDE_SCREEN = re.compile(r"(?:only|screen|all|and|\(min-width:[^)]*\)|\s)*")
_ALL_RULES = 20_000
_MOST_RULES = 100  # for one tag, class or id, so that an element takes bounded time
_LONGEST = 200  # characters of a selector or a value
_DEEPEST = 5  # at-rules


@dataclass(frozen=True)
class Rule:
    """A key is a tag, a .class or an #id."""

    own: frozenset[str]
    parent: frozenset[str]
    ancestors: frozenset[str]
    specificity: tuple[int, int, int]
    declarations: Declarations


class Cascade:
    """Follows a page's open elements. A rule counts from the place where its sheet stands."""

    def __init__(self) -> None:
        self._rules: dict[str, list[tuple[int, Rule]]] = defaultdict(list)
        self._count = 0
        self._open: list[set[str]] = [set()]
        self._above: Counter[str] = Counter()

    def add(self, rules: Iterable[Rule]) -> None:
        for rule in islice(rules, _ALL_RULES - self._count):
            self._count += 1
            # "#" and "." sort before letters, so a rule is filed under its rarest kind of key.
            if len(filed := self._rules[min(rule.own)]) < _MOST_RULES:
                filed.append((self._count, rule))

    def enter(self, tag: str, attributes: Mapping[str, str]) -> dict[str, str]:
        """The properties that are set on the element itself."""
        keys = {tag, *(f".{name}" for name in attributes.get("class", "").split())}
        if "id" in attributes:
            keys.add(f"#{attributes['id']}")
        matched = sorted(
            (rule.specificity, order, rule.declarations)
            for key in keys
            for order, rule in self._rules.get(key, ())
            if rule.own <= keys
            and rule.parent <= self._open[-1]
            and all(map(self._above.get, rule.ancestors))
        )
        self._open.append(keys)
        self._above.update(keys)
        found = [each for *_, declarations in matched for each in declarations]
        if style := attributes.get("style"):
            found += _inline(style)
        return {name: value for name, value, _ in sorted(found, key=lambda each: each[2])}

    def leave(self) -> None:
        for key in self._open.pop():
            self._above[key] -= 1
            if not self._above[key]:
                del self._above[key]


def is_for_screen(media: str) -> bool:
    return any(_WIDE_SCREEN.fullmatch(query) for query in media.lower().split(","))


def rules_of(sheet: str) -> list[Rule]:
    return list(_rules(tinycss2.parse_stylesheet(sheet, skip_comments=True), 0))


def _rules(nodes: Iterable[Any], depth: int) -> Iterator[Rule]:
    for node in nodes:
        if node.type == "qualified-rule":
            declarations = _declarations(node.content)
            for selector in text_of(node.prelude).split(",") if declarations else ():
                if len(selector) <= _LONGEST and (rule := _rule(selector, declarations)):
                    yield rule
        elif node.type == "at-rule" and node.content and depth < _DEEPEST:
            keyword = node.lower_at_keyword
            if keyword == "layer" or (keyword == "media" and is_for_screen(text_of(node.prelude))):
                yield from _rules(tinycss2.parse_rule_list(node.content), depth + 1)


def _rule(selector: str, declarations: Declarations) -> Rule | None:
    steps = selector.replace(">", " > ").split()
    if not steps or not all(step == ">" or _COMPOUND.fullmatch(step) for step in steps):
        return None
    keys = [[k if k[0] in ".#" else k.lower() for k in _KEY.findall(step)] for step in steps]
    *above, own = map(frozenset, keys)
    parent = above[-2] if len(above) > 1 and steps[-2] == ">" else frozenset()
    kinds = Counter(key[0] for step in keys for key in step)
    specificity = (kinds["#"], kinds["."], kinds.total())
    return Rule(own, parent, frozenset().union(*above), specificity, declarations) if own else None


@lru_cache(maxsize=1024)
def _inline(style: str) -> Declarations:
    return _declarations(style)


def _declarations(content: Any) -> Declarations:
    found = {}
    for node in tinycss2.parse_blocks_contents(content, skip_comments=True):
        if node.type == "declaration" and (name := _PROPERTIES.get(node.lower_name)):
            value = text_of(node.value)[:_LONGEST].lower()
            if node.lower_name == "font":  # the families follow the size
                value = re.split(r"\d\S*\s(?=\D)", value.partition(",")[0])[-1]
                found["font-size", node.important] = "medium"
            found[name, node.important] = value
    return tuple((name, value, is_important) for (name, is_important), value in found.items())


def text_of(tokens: Iterable[Any]) -> str:
    try:
        return str(tinycss2.serialize(tokens)).strip()
    except (RecursionError, TypeError):  # brackets without end, or a token that is an error
        return "invalid()"
