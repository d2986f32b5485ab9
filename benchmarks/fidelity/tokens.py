"""Text as words, numbers and signs. These are all the rules by which two spellings are equal.

- Case, ligatures, full-width forms, soft hyphens and marks of direction do not count.
- Nor do punctuation, thousands separators, or zeros that leave a number's value as it is.
- A minus sign is part of its number. Currency signs, %, ±, °, tick boxes and the like are tokens.
- A raised or lowered number is another token than the same number on the line: 10⁶ is 10 and ^6.
  Letters only stand apart there, and 21st is 21 and st in any style.
- A note's mark, [^1], stands for a 1 that is raised or on the line.
- Struck text is other tokens than text that stands.
- Chinese, Japanese and Thai, which have no spaces, are compared a character at a time.
- A word ends where the direction of writing changes.
"""

import unicodedata
from dataclasses import dataclass

import regex

RAISED, LOWERED, STRUCK = "^", "_", "~"

_SHIFTED = {RAISED: "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻", LOWERED: "₀₁₂₃₄₅₆₇₈₉₊₋"}
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
_RIGHT_TO_LEFT = r"\p{Arabic}\p{Hebrew}"
_NUMBER = r"(?:[1-9]\d{0,2}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?"
_TOKEN = regex.compile(
    rf"""(?P<date>\d{{4}}-\d\d-\d\d(?!\d))
    |(?P<number>(?P<minus>(?<![\w)%.-])-(?=\p{{Sc}}?\d))?(?P<currency>\p{{Sc}})?(?P<digits>{_NUMBER}))
    |[{_UNSPACED}]
    |[[{_RIGHT_TO_LEFT}]&&\p{{L}}][[[{_RIGHT_TO_LEFT}]&&\p{{L}}]\p{{M}}]*
    |[[\p{{L}}\p{{M}}]--[{_UNSPACED}{_RIGHT_TO_LEFT}]]+
    |[[\p{{Sc}}\p{{Sm}}\p{{So}}\p{{Co}}%‰]--[|~¦⁄■□▪▫●○◦◆◇❖➢►\ufffc]]""",
    regex.VERBOSE | regex.V1,
)
_IGNORED = regex.compile(r"[\p{Cf}\ufe0f\u0640]")
_SAME = str.maketrans("−☑", "-☒")
_SCRIPTED = regex.compile("|".join(f"[{digits}]+" for digits in _SHIFTED.values()))
_OUR_SCRIPT = regex.compile(r"([\^_])\(((?:[^()\n]|\([^()\n]*\))*)\)")
_OUR_EQUATION = regex.compile(r"\\\(.*?\\\)")
_OUR_NOTE = regex.compile(r"\[\^(\d+)]")
_OUR_STRIKE = regex.compile(r"~~(?=\S)(.+?)~~")


@dataclass(frozen=True, slots=True)
class Stretch:
    """Text of one style."""

    text: str
    script: str = ""
    is_struck: bool = False


def of_stretch(stretch: Stretch) -> list[str]:
    found: list[str] = []
    text, end = _IGNORED.sub("", stretch.text), 0
    for shifted in _SCRIPTED.finditer(text):
        script = RAISED if shifted[0][0] in _SHIFTED[RAISED] else LOWERED
        found += _plain(text[end : shifted.start()], stretch.script) + _plain(shifted[0], script)
        end = shifted.end()
    found += _plain(text[end:], stretch.script)
    return [STRUCK + token for token in found] if stretch.is_struck else found


def of_text(text: str) -> list[str]:
    return of_stretch(Stretch(text))


def of_marked(text: str) -> list[str]:
    """Of Hearth's text, in which ~~this~~ is struck, and ^(this) is raised."""
    unsigned = _OUR_EQUATION.sub(lambda latex: regex.sub("[-−]", " ", latex[0]), text)
    found = [RAISED + label for label in _OUR_NOTE.findall(text)]
    for index, piece in enumerate(_OUR_STRIKE.split(unsigned)):
        plain, *rest = _OUR_SCRIPT.split(piece)
        is_struck = index % 2 == 1
        found += of_stretch(Stretch(plain, "", is_struck))
        for script, inner, after in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
            found += of_stretch(Stretch(inner, script, is_struck))
            found += of_stretch(Stretch(after, "", is_struck))
    return found


def flattened(text: str) -> list[str]:
    """Hearth's text as a program that knows no styles would print it."""
    return of_text(unicodedata.normalize("NFKC", _OUR_SCRIPT.sub(r"\2", text.replace("~~", ""))))


def is_number(token: str) -> bool:
    return token[-1].isdecimal()


def _plain(text: str, script: str) -> list[str]:
    found = []
    for token in _TOKEN.finditer(unicodedata.normalize("NFKC", text).translate(_SAME).casefold()):
        if token["number"]:
            whole, _, fraction = token["digits"].replace(",", "").partition(".")
            value = f"{whole.lstrip('0') or 0}.{fraction}".rstrip("0").rstrip(".")
            found += [*filter(None, [token["currency"]]), script + (token["minus"] or "") + value]
        else:
            found.append(token[0])
    return found
