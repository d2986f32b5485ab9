"""Where a model's yes begins, and whether its answers to the examples earn it trust."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from chatapp.judge.question import Question


@dataclass(frozen=True)
class Fit:
    threshold: float
    right: int
    passed: bool


def fit(question: Question, scores: Sequence[float | None]) -> Fit:
    """`scores` are a model's log-odds for the examples. Small models lean far to one answer, so
    zero is no threshold: this takes the middle of the widest gap with the fewest errors.
    """
    labels = [example.yes for example in question.examples]
    known = sorted({score for score in scores if score is not None})

    def errors(threshold: float, label: bool) -> int:
        of_label = (score for score, yes in zip(scores, labels, strict=True) if yes == label)
        return sum(score is None or (score > threshold) != label for score in of_label)

    def at(threshold: float) -> Fit:
        false_yes, false_no = errors(threshold, False), errors(threshold, True)
        passed = false_yes <= _share(question.false_yes, labels.count(False))
        passed &= false_no <= _share(question.false_no, labels.count(True))
        return Fit(threshold, len(labels) - false_yes - false_no, passed)

    gaps = [(at((low + high) / 2), high - low) for low, high in pairwise(known)] or [(at(0), 0)]
    return max(gaps, key=lambda gap: (gap[0].passed, gap[0].right, gap[1]))[0]


def _share(share: float, count: int) -> int:
    return math.floor(share * count + 1e-9)
