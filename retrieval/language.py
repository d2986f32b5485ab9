"""Telling English from other languages, by CLD2.

Which other one it is, CLD2 gets wrong for a few short questions in a hundred, so that is not used.
"""

import pycld2

_READ = 2000  # characters


def is_other_than_english(text: str) -> bool:
    """False for a text that is too short or too mixed to tell."""
    printable = "".join(each if each.isprintable() else " " for each in text[:_READ])
    is_reliable, _, found = pycld2.detect(printable, isPlainText=True)
    codes = {code for _, code, *_ in found} - {"un"}
    return bool(is_reliable and codes) and "en" not in codes
