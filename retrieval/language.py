"""Telling English from other languages, by CLD2.

Which other one it is, CLD2 gets wrong for a few short questions in a hundred, so it only confirms.
"""

import pycld2
import regex

_READ = 2000  # characters
_LATIN, _OTHER_SCRIPT = regex.compile(r"\p{Latin}"), regex.compile(r"(?!\p{Latin})\p{L}")


def is_other_than_english(text: str) -> bool:
    """Where a text is too short or too mixed for CLD2, only its script can tell."""
    is_reliable, names = _detected(text, guess=False)
    if is_reliable and names:
        return "english" not in names
    start = text[:_READ]
    return len(_OTHER_SCRIPT.findall(start)) > len(_LATIN.findall(start))


def is_in(text: str, language: str) -> bool:
    """Whether CLD2's best guess has this English name too."""
    return _detected(text, guess=True)[1][:1] == [language.casefold()]


def _detected(text: str, *, guess: bool) -> tuple[bool, list[str]]:
    printable = "".join(each if each.isprintable() else " " for each in text[:_READ])
    is_reliable, _, found = pycld2.detect(printable, isPlainText=True, bestEffort=guess)
    names = ["Chinese" if code == "zh-Hant" else name for name, code, *_ in found if code != "un"]
    return is_reliable, [name.casefold() for name in names]
