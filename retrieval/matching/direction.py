"""Whether the same words stand in other relations: miles to kilometres, or kilometres to miles."""

from collections import Counter
from itertools import combinations

from retrieval.matching import vocabulary as words
from retrieval.matching.features import QuestionFeatures, QuestionWord

Pairs = list[tuple[int, int]]
"""The places of the words that two questions share, in the first one's order."""


def is_turned(a: QuestionFeatures, b: QuestionFeatures) -> bool:
    pairs = _aligned(a, b)
    content = [(i, j) for i, j in pairs if a.words[i].is_content]
    return (
        any(_roles_clash(a.words[i].role, b.words[j].role) for i, j in content)
        or _swapped_around_a_word(a, pairs)
        or any(_traded(a, b, first, second) for first, second in combinations(content, 2))
    )


def _aligned(a: QuestionFeatures, b: QuestionFeatures) -> Pairs:
    """A word that is not there equally often has no certain partner, and is left out."""
    in_a, in_b = (Counter(word.key for word in one.words) for one in (a, b))
    free = {j: word for j, word in enumerate(b.words) if word.key not in words.JOINERS}
    pairs = []
    for i, word in enumerate(a.words):
        if in_a[word.key] == in_b[word.key]:
            partners = (j for j, other in free.items() if other.key == word.key)
        elif word.is_content and not in_b[word.key]:
            partners = (j for j, other in free.items() if _stands_for(word, other, in_a))
        else:
            continue
        if (j := next(partners, None)) is not None:
            del free[j]
            pairs.append((i, j))
    return pairs


def _stands_for(word: QuestionWord, other: QuestionWord, taken: Counter[str]) -> bool:
    return not taken[other.key] and not word.senses.isdisjoint(other.senses)


def _roles_clash(one: str, other: str) -> bool:
    roles = frozenset((one, other))
    if len(roles) == 1 or roles in words.INTERCHANGEABLE:
        return False
    # A thing done "by" someone is not done by them once the word is gone.
    return "by" in roles or "" not in roles


def _swapped_around_a_word(a: QuestionFeatures, pairs: Pairs) -> bool:
    """Moving a phrase keeps the order in it and in the rest. A swap reverses three words."""
    content = [(i, j) for i, j in pairs if a.words[i].is_content]
    return any(
        any(i < pivot and j > place for i, j in content)
        and any(i > pivot and j < place for i, j in content)
        for pivot, place in pairs
    )


def _traded(
    a: QuestionFeatures, b: QuestionFeatures, first: tuple[int, int], second: tuple[int, int]
) -> bool:
    (i, j), (k, m) = first, second
    if k - i == 1 and j - m == 1:  # milk chocolate, chocolate milk
        return True
    before, after = (a.words[i].role, a.words[k].role), (b.words[m].role, b.words[j].role)
    if before[0] != before[1] and before == after:  # each has taken the other's preposition
        return True
    # "Miles in kilometres" and "kilometres to miles"
    return j > m and not (before[0] or after[0]) and bool(before[1] and after[1])
