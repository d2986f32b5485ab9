"""The pairs of questions that matching is measured on."""

import json
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Pair:
    kind: str
    known: str
    asked: str
    held_out: bool


def written(name: str) -> list[Pair]:
    """One of the sets beside this file."""
    pairs: list[Pair] = []
    kind = ""
    for line in Path(__file__).with_name(f"{name}.txt").read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            kind = line.strip("[]")
        elif line and not line.startswith("#"):
            known, asked = line.split(" | ")
            pairs.append(Pair(kind, known, asked, held_out=len(pairs) % 2 == 1))
    return pairs


def paraphrases(path: Path) -> list[Pair]:
    """GPTCache's mock_data.json: a list of {"origin", "similar"}."""
    rows = json.loads(path.read_text(encoding="utf-8-sig"))
    return [
        Pair("paraphrase", row["origin"], row["similar"], held_out=place % 2 == 1)
        for place, row in enumerate(rows)
    ]
