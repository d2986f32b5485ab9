"""BM25's weights for a text's terms. The index multiplies them by each term's rarity."""

import zlib
from collections import Counter

from retrieval.terms import terms

Weights = dict[int, float]
"""By the term's hash."""

_K1, _B = 1.2, 0.75
_USUAL_TERMS = 100  # in a passage; fixed, so that no weight changes when files are added


def of_passage(text: str) -> Weights:
    counts = Counter(map(_hash, terms(text)))
    saturation = _K1 * (1 - _B + _B * counts.total() / _USUAL_TERMS)
    return {term: count * (_K1 + 1) / (count + saturation) for term, count in counts.items()}


def of_question(text: str) -> Weights:
    return dict.fromkeys(map(_hash, terms(text)), 1.0)


def _hash(term: str) -> int:
    return zlib.crc32(term.encode()) >> 1
