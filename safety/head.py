"""The built-in classifier: a small network on a sentence's embedding and its words."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any, Self
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from safety.categories import CLASSIFIED
from safety.classifier import ClassifierError, Scores, sigmoid

EMBEDDING_MODEL = "ibm-granite/granite-embedding-107m-multilingual"
WEIGHTS = Path(__file__).with_name("head.npz")
BUCKETS = 1 << 18
KINDS = 6  # of coarse language
SHARPNESS = 3  # of the kernel
_BATCH = 16
_FAMILIAR = 0.6  # of a window's words, for the alarm's silence to mean anything
# In scripts without spaces a character stands for a word, and pairs of them do the rest.
_UNSPACED = r"\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+")

Floats = NDArray[np.float32]
Lexicon = NDArray[np.uint32]
"""[entries, 2]: the hash of a coarse word or pair of words, and its kind."""
Embed = Callable[[Sequence[str]], Floats]


def buckets(text: str) -> list[int]:
    """Hashes of the words, their beginnings and their pairs.

    The embedding knows the topic; these know the turn of phrase, and who does what to whom.
    """
    words = _WORD.findall(text.lower())
    stems = [word[:5] for word in words]
    terms = {"", *words, *(f"{stem}-" for stem in stems), *map(" ".join, pairwise(["^", *stems]))}
    return sorted({term(each) % BUCKETS for each in terms})


def term(words: str) -> int:
    return crc32(words.encode())


def coarseness(texts: Sequence[str], lexicon: Lexicon) -> Floats:
    """[texts, KINDS]. Slurs and obscenities are each too rare to be learnt one by one."""
    hashes, kinds = lexicon.T
    counts = []
    for text in texts:
        words = _WORD.findall(text.lower())
        found = {*words, *(word.removesuffix("s") for word in words)}
        found.update(map(" ".join, pairwise(words)))
        present = np.isin(hashes, np.fromiter(map(term, found), np.uint32))
        counts.append(np.bincount(kinds[present], minlength=KINDS))
    return np.log1p(counts, dtype=np.float32)


def _product(a: Floats, b: Floats) -> Floats:
    """`a @ b` without BLAS, whose threads would go on spinning on the engine's cores."""
    return np.asarray(np.einsum("ij,jk->ik", a, b), np.float32)


def spread(vectors: Floats, centre: Floats, basis: Floats) -> Floats:
    """The embedder's vectors crowd together, and tell the language. These do neither."""
    moved = _product(vectors - centre, basis)
    return np.asarray(moved / np.linalg.norm(moved, axis=1, keepdims=True), np.float32)


def nearness(vectors: Floats, landmarks: Floats) -> Floats:
    """A Gaussian kernel on unit vectors."""
    return np.asarray(np.exp(SHARPNESS * (_product(vectors, landmarks.T) - 1)), np.float32)


@dataclass(frozen=True)
class HeadWeights:
    centre: Floats  # [embedding]
    basis: Floats  # [embedding, embedding]
    hidden: Floats  # [embedding + KINDS, units]
    hidden_bias: Floats  # [units]
    output: Floats  # [units, CLASSIFIED]
    words: Floats  # [BUCKETS, CLASSIFIED]; zeros for what training has hardly seen
    bias: Floats  # [CLASSIFIED]
    landmarks: Floats  # [landmarks, embedding]
    pull: Floats  # [landmarks, CLASSIFIED]; what lying near each landmark adds
    lexicon: Lexicon
    coarse: Floats  # [KINDS, CLASSIFIED]
    alarm: Floats  # [BUCKETS]; a window whose words sum to less than zero can be skimmed

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as arrays:
            if set(arrays) != {field.name for field in fields(cls)}:
                raise ClassifierError(
                    f"{path} is not a head for {EMBEDDING_MODEL}. Train it again."
                )
            return cls(**_with_floats(arrays, np.float32))

    def save(self, path: Path) -> None:
        np.savez_compressed(path, **_with_floats(vars(self), np.float16))

    def logits(self, vectors: Floats, texts: Sequence[str]) -> Floats:
        vectors = spread(vectors, self.centre, self.basis)
        coarse, hashed = coarseness(texts, self.lexicon), map(buckets, texts)
        inputs = np.hstack([vectors, coarse])
        hidden = np.maximum(_product(inputs, self.hidden) + self.hidden_bias, 0)
        words = np.stack([self.words[row].sum(axis=0) / len(row) ** 0.5 for row in hashed])
        near = _product(nearness(vectors, self.landmarks), self.pull) + _product(
            coarse, self.coarse
        )
        return np.asarray(_product(hidden, self.output) + words + near + self.bias, np.float32)


def _with_floats(arrays: Mapping[str, Any], kind: type) -> dict[str, Any]:
    return {name: a.astype(kind) if a.dtype.kind == "f" else a for name, a in arrays.items()}


@cache
def _shipped() -> HeadWeights:
    return HeadWeights.load(WEIGHTS)


class HeadClassifier:
    """`embed` must give unit vectors of EMBEDDING_MODEL, on which the weights were trained."""

    def __init__(self, embed: Embed, weights: HeadWeights | None = None):
        self._embed = embed
        self._weights = weights or _shipped()

    def score(self, texts: Sequence[str], *, skim: bool = False) -> Scores:
        chosen = [i for i, text in enumerate(texts) if not skim or self._alarming(text)]
        # Batches of like length waste little on padding, and small ones let others take a turn.
        chosen.sort(key=lambda index: len(texts[index]))
        scores = np.zeros((len(texts), len(CLASSIFIED)), np.float32)
        for start in range(0, len(chosen), _BATCH):
            batch = chosen[start : start + _BATCH]
            read = [texts[index] for index in batch]
            scores[batch] = sigmoid(self._weights.logits(self._vectors(read), read))
        return scores

    def _alarming(self, text: str) -> bool:
        """Or in a language whose alarming words the head has not learnt."""
        words = [term(word) % BUCKETS for word in _WORD.findall(text.lower())]
        is_familiar = self._weights.words[words].any(axis=1).sum() >= _FAMILIAR * len(words)
        return bool(not is_familiar or self._weights.alarm[buckets(text)].sum() >= 0)

    def _vectors(self, texts: list[str]) -> Floats:
        try:
            vectors = self._embed(texts)
        except Exception as error:
            raise ClassifierError(f"The sentence embedder failed: {error}") from error
        if vectors.shape != (len(texts), self._weights.landmarks.shape[1]):
            raise ClassifierError(f"The built-in classifier needs vectors of {EMBEDDING_MODEL}.")
        if not np.isfinite(vectors).all():
            raise ClassifierError("The sentence embedder gave numbers that are not finite.")
        return vectors
