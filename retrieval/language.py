"""The language of a text, by CLD2, which names none where it is unsure."""

import pycld2

_READ = 2000  # characters
_ODD_NAMES = {"ChineseT": "Traditional Chinese", "NORWEGIAN_N": "Nynorsk"}


def name_of(text: str) -> str:
    """In English, such as "German". Empty for a text that is too short or too mixed to tell."""
    printable = "".join(each if each.isprintable() else " " for each in text[:_READ])
    is_reliable, _, ((name, code, *_), *_) = pycld2.detect(printable, isPlainText=True)
    if not is_reliable or code == "un" or name.startswith("X_"):  # those name only a script
        return ""
    return _ODD_NAMES.get(name) or str(name).replace("_", " ").title()
