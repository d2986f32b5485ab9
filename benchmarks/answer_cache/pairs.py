"""The pairs of questions that matching is measured on."""

import json
import re
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path


@dataclass(frozen=True)
class Pair:
    known: str
    asked: str
    held_out: bool


def rewordings() -> list[Pair]:
    return _written("rewordings")


def near_misses() -> list[Pair]:
    written = [replace(pair, held_out=False) for pair in _written("near_misses")]
    return [*written, *_made("variants", held_out=False), *_made("held_out", held_out=True)]


def paraphrases(path: Path) -> list[Pair]:
    """GPTCache's mock_data.json: a list of {"origin", "similar"}."""
    rows = json.loads(path.read_text(encoding="utf-8-sig"))
    return [
        Pair(row["origin"], row["similar"], held_out=place % 2 == 1)
        for place, row in enumerate(rows)
    ]


def messages(question: str, *, yes: bool) -> list[str]:
    """Single messages, to which the judge should give this answer."""
    rows = (line.split(" | ") for line in _lines("messages"))
    return [text for name, label, text in rows if name == question and (label == "yes") == yes]


def _written(name: str) -> list[Pair]:
    split = (line.split(" | ") for line in _lines(name))
    return [Pair(known, asked, place % 2 == 1) for place, (known, asked) in enumerate(split)]


def _made(name: str, *, held_out: bool) -> list[Pair]:
    made = []
    for line in _lines(name):
        start, choices, end = re.split("[{}]", line)
        questions = [start + choice + end for choice in choices.split("|")]
        made += [Pair(known, asked, held_out) for known, asked in combinations(questions, 2)]
    return made


def _lines(name: str) -> list[str]:
    """Of a set beside this file, without its comments and headings."""
    lines = Path(__file__).with_name(f"{name}.txt").read_text(encoding="utf-8").splitlines()
    return [line for line in lines if line and not line.startswith(("#", "["))]
