"""What a rewriting changed, word by word."""

import html
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property

# A word with the space after it. In scripts without spaces, each sign is one.
_WORD = re.compile(r"(?:[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]|\w+(?:['’]\w+)*|\S)\s*|\s+")
_NUMBER = re.compile(r"\d+(?:[.,'\u00a0\u202f ]\d{3}(?!\d))*")
_PAGE = """<!doctype html>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Changes to {name}</title>
<style>
body {{ max-width: 44rem; margin: 2rem auto; padding: 0 1rem; font: 1rem/1.6 system-ui; }}
h1 {{ font-size: 1.4rem; overflow-wrap: anywhere; }}
h2 {{ margin: 1.5rem 0 0; color: #555; font-size: 0.8rem; }}
p {{ margin: 0; white-space: pre-wrap; }}
del {{ background: #ffe0e0; color: #900; }}
ins {{ background: #d8f5d8; color: #050; }}
</style>
<h1>Changes to {name}</h1>
{body}
"""


@dataclass(frozen=True)
class Revision:
    """A piece before and after."""

    place: str  # such as "page 3"
    before: str
    after: str

    @cached_property
    def spans(self) -> list[tuple[str, str]]:
        """Both texts in step. Where a pair differs, that is a change."""
        return [
            ("".join(new if is_same else old), "".join(new))
            for is_same, old, new in self._matched()
        ]

    @property
    def exact_spans(self) -> list[tuple[str, str]]:
        """As `spans`, with white space as it was, so that their first halves add up to `before`."""
        pairs: list[tuple[str, str]] = []
        for is_same, old, new in self._matched():
            pairs += zip(old, new, strict=True) if is_same else [("".join(old), "".join(new))]
        return pairs

    def _matched(self) -> list[tuple[bool, list[str], list[str]]]:
        old, new = _WORD.findall(self.before), _WORD.findall(self.after)
        # Lines may be wrapped anew, which is no change.
        bare = [[word.strip() for word in words] for words in (old, new)]
        codes = SequenceMatcher(None, bare[0], bare[1], autojunk=False).get_opcodes()
        return [(how == "equal", old[a:b], new[c:d]) for how, a, b, c, d in codes]

    @property
    def changes(self) -> list[tuple[str, str]]:
        return [(old.strip(), new.strip()) for old, new in self.spans if old != new]

    @property
    def has_other_figures(self) -> bool:
        """Whether a number is gone, however thousands and decimals are marked."""
        before, after = _figures(self.before), _figures(self.after)
        # A single digit may have been spelt out, unless another number has come instead.
        return any(len(number) > 1 or after - before for number in before - after)


def kept_share(revisions: Iterable[Revision]) -> float:
    """Of the original's letters: most in a proofreading, and few in a translation."""
    spans = [(sum(map(str.isalpha, old)), old == new) for r in revisions for old, new in r.spans]
    return sum(size for size, is_kept in spans if is_kept) / max(sum(s for s, _ in spans), 1)


def page(name: str, revisions: Sequence[Revision]) -> bytes:
    """The changed paragraphs, as a web page that runs and loads nothing."""
    parts, place = [], ""
    for revision in (each for each in revisions if each.changes):
        if revision.place != place:
            parts.append(f"<h2>{html.escape(place := revision.place)}</h2>")
        marked = "".join(
            html.escape(new) if old == new else _tagged("del", old) + _tagged("ins", new)
            for old, new in revision.spans
        )
        parts.append(f'<p dir="auto">{marked}</p>')
    return _PAGE.format(name=html.escape(name), body="\n".join(parts)).encode()


def _tagged(tag: str, text: str) -> str:
    words = text.rstrip()
    return f"<{tag}>{html.escape(words)}</{tag}>{text[len(words) :]}" if text else ""


def _figures(text: str) -> set[str]:
    numbers = ("".join(str(int(d)) for d in n if d.isdecimal()) for n in _NUMBER.findall(text))
    return {number.lstrip("0") for number in numbers} - {""}
