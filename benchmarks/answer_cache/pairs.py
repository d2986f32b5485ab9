"""The pairs of questions that matching is measured on."""

import json
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Pair:
    known: str
    asked: str
    held_out: bool


def written(name: str) -> list[Pair]:
    """One of the sets beside this file."""
    pairs: list[Pair] = []
    for line in Path(__file__).with_name(f"{name}.txt").read_text(encoding="utf-8").splitlines():
        if line and not line.startswith(("#", "[")):  # a comment, or a heading
            known, asked = line.split(" | ")
            pairs.append(Pair(known, asked, held_out=len(pairs) % 2 == 1))
    return pairs


def paraphrases(path: Path) -> list[Pair]:
    """GPTCache's mock_data.json: a list of {"origin", "similar"}."""
    rows = json.loads(path.read_text(encoding="utf-8-sig"))
    return [
        Pair(row["origin"], row["similar"], held_out=place % 2 == 1)
        for place, row in enumerate(rows)
    ]
