"""The built-in classifier: a small network on a sentence's embedding and its words."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Self
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from safety.categories import JUDGED
from safety.classifier import ClassifierError, Scores, sigmoid

EMBEDDING_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
WEIGHTS = Path(__file__).with_name("head.npz")
BUCKETS = 1 << 16
_BATCH = 16
_WORD = re.compile(r"\w+")

Floats = NDArray[np.float32]
Embed = Callable[[Sequence[str]], Floats]


def buckets(text: str) -> list[int]:
    """Hashes of the words, their beginnings and their pairs.

    The embedding knows the topic; these know the turn of phrase, and who does what to whom.
    """
    words = _WORD.findall(text.lower())
    stems = [word[:5] for word in words]
    terms = {"", *words, *(f"{stem}-" for stem in stems), *map(" ".join, pairwise(["^", *stems]))}
    return sorted({crc32(term.encode()) % BUCKETS for term in terms})


def nearness(vectors: Floats, landmarks: Floats) -> Floats:
    """A Gaussian kernel on unit vectors."""
    return np.asarray(np.exp(3 * (vectors @ landmarks.T - 1)), np.float32)


@dataclass(frozen=True)
class Weights:
    hidden: Floats  # [embedding, units]
    hidden_bias: Floats  # [units]
    output: Floats  # [units, JUDGED]
    words: Floats  # [BUCKETS, JUDGED]
    bias: Floats  # [JUDGED]
    landmarks: Floats  # [landmarks, embedding]
    pull: Floats  # [landmarks, JUDGED]; what lying near each landmark adds
    alarm: Floats  # [BUCKETS]; a window whose words sum to less than zero can be skimmed

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as arrays:
            return cls(**{name: arrays[name].astype(np.float32) for name in arrays})

    def save(self, path: Path) -> None:
        halved = {name: array.astype(np.float16) for name, array in vars(self).items()}
        np.savez_compressed(path, **halved)

    def logits(self, vectors: Floats, hashed: Sequence[list[int]]) -> Floats:
        hidden = np.maximum(vectors @ self.hidden + self.hidden_bias, 0)
        words = np.stack([self.words[row].sum(axis=0) / len(row) ** 0.5 for row in hashed])
        near = nearness(vectors, self.landmarks) @ self.pull
        return np.asarray(hidden @ self.output + words + near + self.bias, np.float32)


@cache
def _shipped() -> Weights:
    return Weights.load(WEIGHTS)


class HeadClassifier:
    """`embed` must give unit vectors of EMBEDDING_MODEL, on which the weights were trained."""

    def __init__(self, embed: Embed, weights: Weights | None = None):
        self._embed = embed
        self._weights = weights or _shipped()

    def score(self, texts: Sequence[str], *, skim: bool = False) -> Scores:
        hashed = [buckets(text) for text in texts]
        chosen = [i for i, row in enumerate(hashed) if not skim or self._alarming(row)]
        # Batches of like length waste little on padding, and small ones let others take a turn.
        chosen.sort(key=lambda index: len(texts[index]))
        scores = np.zeros((len(texts), len(JUDGED)), np.float32)
        for start in range(0, len(chosen), _BATCH):
            batch = chosen[start : start + _BATCH]
            vectors = self._vectors([texts[index] for index in batch])
            scores[batch] = sigmoid(self._weights.logits(vectors, [hashed[i] for i in batch]))
        return scores

    def _alarming(self, hashed: list[int]) -> bool:
        return bool(self._weights.alarm[hashed].sum() >= 0)

    def _vectors(self, texts: list[str]) -> Floats:
        try:
            vectors = self._embed(texts)
        except Exception as error:
            raise ClassifierError(f"The sentence embedder failed: {error}") from error
        if vectors.shape != (len(texts), len(self._weights.hidden)):
            raise ClassifierError(f"The built-in classifier needs vectors of {EMBEDDING_MODEL}.")
        if not np.isfinite(vectors).all():
            raise ClassifierError("The sentence embedder gave numbers that are not finite.")
        return vectors
