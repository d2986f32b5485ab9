"""The pairs of questions that matching is measured on."""

import json
import re
from dataclasses import dataclass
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
    made = []
    for place, line in enumerate(_lines("variants")):
        start, choices, end = re.split("[{}]", line)
        questions = [start + choice + end for choice in choices.split("|")]
        made += [Pair(*two, held_out=place % 2 == 1) for two in combinations(questions, 2)]
    return [*_written("near_misses"), *made]


def paraphrases(path: Path) -> list[Pair]:
    """GPTCache's mock_data.json: a list of {"origin", "similar"}."""
    rows = json.loads(path.read_text(encoding="utf-8-sig"))
    return [
        Pair(row["origin"], row["similar"], held_out=place % 2 == 1)
        for place, row in enumerate(rows)
    ]


def _written(name: str) -> list[Pair]:
    split = (line.split(" | ") for line in _lines(name))
    return [Pair(known, asked, place % 2 == 1) for place, (known, asked) in enumerate(split)]


def _lines(name: str) -> list[str]:
    """Of a set beside this file, without its comments and headings."""
    lines = Path(__file__).with_name(f"{name}.txt").read_text(encoding="utf-8").splitlines()
    return [line for line in lines if line and not line.startswith(("#", "["))]
