"""What a classifier is, and how two are chained."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Scores = NDArray[np.float32]
"""[texts, CLASSIFIED]: the probability of each category, or NaN if the model does not know it."""


class ClassifierError(Exception):
    """A model could not be loaded or run. The message names the cause."""


class Classifier(Protocol):
    def score(self, texts: Sequence[str], *, skim: bool = False) -> Scores:
        """Scores windows, each short enough to be read whole. Safe to call from many threads.

        With `skim`, a window that a cheap look finds ordinary may be given zeros unread.
        """


class Cascade:
    """Asks `second`, usually slower and better, about what `first` finds suspicious."""

    def __init__(self, first: Classifier, second: Classifier, *, floor: float = 0.2):
        self._first = first
        self._second = second
        self._floor = floor

    def score(self, texts: Sequence[str], *, skim: bool = False) -> Scores:
        scores = self._first.score(texts, skim=skim)
        doubtful = np.flatnonzero((scores >= self._floor).any(axis=1))
        if doubtful.size:
            second = self._second.score([texts[index] for index in doubtful.tolist()])
            # NaN marks a category that a model does not know, and so cannot overrule.
            scores[doubtful] = np.where(np.isnan(second), scores[doubtful], second)
        return scores


def logit(probability: Scores) -> Scores:
    clipped = np.clip(probability, 1e-7, 1 - 1e-7)
    return np.asarray(np.log(clipped / (1 - clipped)), np.float32)


def sigmoid(logits: Scores) -> Scores:
    return np.asarray(1 / (1 + np.exp(-np.clip(logits, -30, 30))), np.float32)
