"""How lists and notes are counted: 4, d or iv. The styles have Word's names."""

_ROMAN = {
    "m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40,
    "x": 10, "ix": 9, "v": 5, "iv": 4, "i": 1,
}  # fmt: skip
_LARGEST = 4000  # beyond it, letters would grow with the number


def spell(number: int, style: str) -> str:
    if not 0 < number < _LARGEST:
        return str(number)
    if style.endswith("Letter"):
        spelled = chr(ord("a") + (number - 1) % 26) * ((number + 25) // 26)
    elif style.endswith("Roman"):
        spelled = ""
        for letters, value in _ROMAN.items():
            times, number = divmod(number, value)
            spelled += letters * times
    else:
        return str(number)
    return spelled.upper() if style.startswith("upper") else spelled
