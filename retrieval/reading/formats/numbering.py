"""The number of a list's item or of a note, in one of the styles that Word names."""

import re

from retrieval.reading.omissions import Omitted
from retrieval.reading.parts import Source

_ROMAN = {
    "m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40,
    "x": 10, "ix": 9, "v": 5, "iv": 4, "i": 1,
}  # fmt: skip
_LATIN, _RUSSIAN = "abcdefghijklmnopqrstuvwxyz", "абвгдежзиклмнопрстуфхцчшщыэюя"
_CIRCLED = "①②③④⑤⑥⑦⑧⑨⑩⑪⑫⑬⑭⑮⑯⑰⑱⑲⑳"
# After the last sign, the first comes doubled.
_ALPHABETS = {
    "lowerLetter": _LATIN,
    "upperLetter": _LATIN.upper(),
    "russianLower": _RUSSIAN,
    "russianUpper": _RUSSIAN.upper(),
    "chicago": "*†‡§",
    "hebrew2": "אבגדהוזחטיכלמנסעפצקרשת",
    "arabicAlpha": "أبتثجحخدذرزسشصضطظعغفقكلمنهوي",
    "arabicAbjad": "أبجدهوزحطيكلمنسعفصقرشتثخذضظغ",
}
# After the last sign come figures.
_SERIES = {
    "decimalEnclosedCircle": _CIRCLED,
    "decimalEnclosedCircleChinese": _CIRCLED[:10],
    "ideographTraditional": "甲乙丙丁戊己庚辛壬癸",
    "ideographZodiac": "子丑寅卯辰巳午未申酉戌亥",
    "ganada": "가나다라마바사아자차카타파하",
    "chosung": "ㄱㄴㄷㄹㅁㅂㅅㅇㅈㅊㅋㅌㅍㅎ",
    "hebrew1": "אבגדהוזחטי",
    "aiueoFullWidth": "アイウエオカキクケコサシスセソタチツテトナニヌネノ",
    "irohaFullWidth": "イロハニホヘトチリヌルヲワカヨタレソツネナラム",
}
_HAN = "〇一二三四五六七八九"
_COUNTING = ("chineseCounting", "japaneseCounting", "taiwaneseCounting")
_LARGEST_SPELLED = 3999
_CODES = {
    **dict.fromkeys([0, 14, 15, 19, 57], "decimal"),
    1: "upperRoman", 2: "lowerRoman", 3: "upperLetter", 4: "lowerLetter", 5: "ordinal",
    9: "chicago", 11: "japaneseCounting", 18: "decimalEnclosedCircle", 20: "aiueoFullWidth",
    21: "irohaFullWidth", 22: "decimalZero", 23: "bullet", 24: "ganada", 25: "chosung",
    28: "decimalEnclosedCircleChinese", 30: "ideographTraditional", 31: "ideographZodiac",
    33: "taiwaneseCounting", 37: "chineseCounting", 39: "chineseCountingThousand", 45: "hebrew1",
    46: "arabicAlpha", 47: "hebrew2", 48: "arabicAbjad", 58: "russianLower", 59: "russianUpper",
    255: "none",
}  # fmt: skip
_ENDINGS = {1: "st", 2: "nd", 3: "rd"}
_FIGURES = ("decimal", "bullet", "numberInDash")


def style_of(code: int) -> str:
    """.doc and .rtf number the styles alike."""
    return _CODES.get(code, "other")


def spell_or_report(number: int, style: str, source: Source) -> str:
    """Such as "1er" or "One" are in the document's language, so a figure stands in for them."""
    spelled = spell(number, style)
    if spelled.isdecimal() and number > 0 and not style.startswith(_FIGURES):
        source.omit(Omitted.WORDING)
    return spelled


def spell(number: int, style: str) -> str:
    """In figures for any other style, such as those that write the number out in words."""
    if style == "none":
        return ""
    if style == "decimalZero":
        return f"{number:02}"
    if style == "englishOrdinal":
        is_teen = number % 100 in (11, 12, 13)
        return f"{number}{'th' if is_teen else _ENDINGS.get(number % 10, 'th')}"
    if not 0 < number <= _LARGEST_SPELLED:
        return str(number)
    if alphabet := _ALPHABETS.get(style):
        rounds, place = divmod(number - 1, len(alphabet))
        return alphabet[place] * (rounds + 1)
    if style.endswith("Roman"):
        return _roman(number).upper() if style.startswith("upper") else _roman(number)
    if style.startswith(_COUNTING):
        return _han(number, style)
    return _SERIES.get(style, "")[number - 1 : number] or str(number)


def _roman(number: int) -> str:
    spelled = ""
    for letters, value in _ROMAN.items():
        times, number = divmod(number, value)
        spelled += letters * times
    return spelled


def _han(number: int, style: str) -> str:
    figures = [int(figure) for figure in str(number)]
    is_japanese = style.startswith("japanese")
    if number >= 100 and not (is_japanese or style.endswith("Thousand")):
        return "".join(_HAN[figure] for figure in figures)
    units = ("千", "百", "十", "")[-len(figures) :]
    spelled = "".join(
        _HAN[figure] + unit if figure else "零" for figure, unit in zip(figures, units, strict=True)
    )
    if is_japanese:
        return re.sub("零|一(?=[千百十])", "", spelled)
    return re.sub("^一(?=十)|零(?=零|$)", "", spelled)
