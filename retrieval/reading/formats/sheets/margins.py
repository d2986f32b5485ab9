"""The headers and footers of a sheet's printed pages."""

import re
from collections.abc import Iterable

from retrieval.reading import marks

NUMBER = "#"
"""Stands for the page's number, or the count of pages."""

_CODE = re.compile(r'&("[^"]*"|K[0-9A-F]{2}[-+0-9A-F][0-9A-F]{3}|\d+|.)|([^&]+)', re.DOTALL)
_SCRIPTS = {"X": marks.Script.RAISED, "Y": marks.Script.LOWERED}


def from_codes(label: str, codes: str) -> list[str]:
    """Of Excel's notation, such as `&LDraft&R&"Arial,Bold"Page &P`."""
    sections: list[list[marks.Run]] = [[]]
    script, is_struck = None, False
    for code, text in _CODE.findall(codes):
        if code in ("L", "C", "R"):
            sections.append([])
            script, is_struck = None, False
        elif code in _SCRIPTS:
            script = None if script is _SCRIPTS[code] else _SCRIPTS[code]
        elif code == "S":
            is_struck = not is_struck
        else:
            shown = {"": text, "&": "&", "P": NUMBER, "N": NUMBER}.get(code, "")
            sections[-1].append(marks.Run(shown, script, is_struck))
    return from_sections(label, map(marks.joined, sections))


def from_sections(label: str, sections: Iterable[str]) -> list[str]:
    said = [" ".join(text.split()) for text in sections if re.search(r"\w", text)]
    return [f"{label}: {'; '.join(said)}"] if said else []
