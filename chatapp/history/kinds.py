"""What kind of thing a person's words are, in any language: a linear head on their vector.

`python -m benchmarks.history.fitting` makes the weights, which belong to one embedder.
"""

import json
from collections.abc import Sequence
from enum import IntEnum
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from chatapp.history.passages import asks
from retrieval.embedder import Vectors

WEIGHTS = Path(__file__).with_suffix(".json")
_QUESTION_MARK = 0.3  # beside a vector of length one


class Kind(IntEnum):
    FACT = 0  # "I am allergic to penicillin.", or a standing instruction
    CORRECTION = 1  # "Sorry, I meant Thursday."
    OTHER = 2  # small talk, a passing request, a general question
    OWN = 3  # "What is my dog called?"
    PAST = 4  # "What did you suggest earlier?"


def features(texts: Sequence[str], vectors: Vectors) -> NDArray[np.float32]:
    marks = np.array([(_QUESTION_MARK * asks(text), 1) for text in texts], np.float32)
    return np.hstack([vectors, marks.reshape(-1, 2)])


def chances(texts: Sequence[str], vectors: Vectors) -> NDArray[np.float32]:
    """[texts, kinds]"""
    odds: NDArray[np.float32] = np.exp(features(texts, vectors) @ _weights())
    odds /= odds.sum(axis=1, keepdims=True)
    return odds


@cache
def _weights() -> NDArray[np.float32]:
    stored = json.loads(WEIGHTS.read_bytes())
    return np.array([stored[kind.name.lower()] for kind in Kind], np.float32).T
