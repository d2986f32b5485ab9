"""How plain text keeps what formatting meant. Every format writes it the same way."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto
from itertools import groupby

STRUCK = re.compile(r"(?<!~)~~(?=[^\s~])([^~\n]+)(?<=\S)~~")
_PLAIN = "0123456789+-−–=()"
_RAISED = str.maketrans(_PLAIN, "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻⁼⁽⁾")
_LOWERED = str.maketrans(_PLAIN, "₀₁₂₃₄₅₆₇₈₉₊₋₋₋₌₍₎")
_RAISED_ANYWAY = "®™©℠°ºª*∗†‡§¶′″'’.,⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻"


class Script(Enum):
    RAISED = auto()
    LOWERED = auto()


@dataclass(frozen=True, slots=True)
class Run:
    text: str
    script: Script | None = None
    is_struck: bool = False
    """Struck out, or deleted as a tracked change."""


def joined(runs: Iterable[Run]) -> str:
    """Files cut a word into runs at any place, so neighbours of one style get one mark."""
    pieces = []
    for is_struck, alike in groupby((run for run in runs if run.text), lambda run: run.is_struck):
        scripted = [""]
        for script, same in groupby(alike, lambda run: run.script):
            scripted.append(_scripted("".join(run.text for run in same), script, scripted[-1]))
        pieces.append(struck("".join(scripted)) if is_struck else "".join(scripted))
    return "".join(pieces)


def raised(text: str) -> str:
    """10⁶, or x^(n+1) where Unicode lacks a character."""
    return _shifted(text, _RAISED, "^") if text.strip().strip(_RAISED_ANYWAY) else text


def lowered(text: str) -> str:
    return _shifted(text, _LOWERED, "_")


def struck(text: str) -> str:
    return "\n".join(_within(line, f"~~{line.strip()}~~") for line in text.split("\n"))


def standing(text: str) -> str:
    """Without what is struck."""
    return re.sub(" {2,}", " ", STRUCK.sub(" ", text)).strip(" ") if STRUCK.search(text) else text


def note_mark(label: str) -> str:
    """Of a footnote, endnote or comment: in the text, and again before the note."""
    return f"[^{label}]"


def tick_box(is_ticked: bool) -> str:
    return "☒" if is_ticked else "☐"


def equation(latex: str) -> str:
    """Not between dollar signs, which documents use for money."""
    return rf"\({latex.strip()}\)" if latex.strip() else ""


def _scripted(text: str, script: Script | None, before: str) -> str:
    if script is Script.LOWERED:
        return lowered(text)
    word = text.rstrip()
    is_ordinal = before[-1:].isdecimal() and len(word) > 1 and word.isalpha()  # 21st, 1er
    return raised(text) if script and not is_ordinal else text


def _shifted(text: str, table: dict[int, int], sign: str) -> str:
    core = text.strip()
    return _within(text, f"{sign}({core})" if core.strip(_PLAIN) else core.translate(table))


def _within(text: str, core: str) -> str:
    """With the spaces that are around `text`."""
    return text.replace(text.strip(), core, 1) if text.strip() else text
