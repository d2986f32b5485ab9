"""Telling English from other languages, by CLD2.

Which other one it is, CLD2 gets wrong for a few short questions in a hundred, so it only confirms.
"""

import pycld2
import regex

_READ = 2000  # characters
_LATIN, _OTHER_SCRIPT = regex.compile(r"\p{Latin}"), regex.compile(r"(?!\p{Latin})\p{L}")
_QUOTED = regex.compile(r'["„“«「『`][^"„“”«»「」『』`]*["“”»」』`]')
# Words before another script, or a whole question before more text. Not a heading such as "Une
# petite question :", which CLD2 takes for English.
_OPENING = regex.compile(r"(?:[\p{Latin}',]+ +){2,}(?:(?=(?!\p{Latin})\p{L})|\p{Latin}+\?\s)")


def is_other_than_english(message: str) -> bool:
    """Of its own words, and not of what it quotes or pastes behind an English opening.

    Where those are too short or too mixed for CLD2, only their script can tell.
    """
    message = message[:_READ].strip()
    text = _QUOTED.sub(" ", message)
    text = text if any(map(str.isalpha, text)) else message
    if (opening := _OPENING.match(text)) and is_in(opening[0], "English"):
        return False
    is_reliable, names = _detected(text, guess=False)
    if is_reliable and names:
        return "english" not in names
    return len(_OTHER_SCRIPT.findall(text)) > len(_LATIN.findall(text))


def is_in(text: str, language: str) -> bool:
    """Whether CLD2's best guess has this English name too."""
    return _detected(text, guess=True)[1][:1] == [language.casefold()]


def _detected(text: str, *, guess: bool) -> tuple[bool, list[str]]:
    printable = "".join(each if each.isprintable() else " " for each in text[:_READ])
    is_reliable, _, found = pycld2.detect(printable, isPlainText=True, bestEffort=guess)
    names = ["Chinese" if code == "zh-Hant" else name for name, code, *_ in found if code != "un"]
    return is_reliable, [name.casefold() for name in names]
