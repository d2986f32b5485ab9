"""The ways in which two questions that read alike can ask different things."""

from collections import Counter
from collections.abc import Callable

from retrieval.matching import vocabulary as words
from retrieval.matching.direction import is_turned
from retrieval.matching.features import QuestionFeatures, QuestionWord, features_of
from retrieval.matching.form import form_difference

# Below so many content words, every word counts. Above, a third may be vague ones with no partner.
_SHORT = 5
_WORDS_PER_VAGUE = 3


def difference(one: str, other: str) -> str | None:
    """The first respect in which two questions may need different answers, if there is one."""
    a, b = features_of(one), features_of(other)
    found = next((name for name, differ in _CHECKS.items() if differ(a, b)), None)
    if found := found or form_difference(one, other):
        return found
    return "small words" if _small_words(a, b) else "order" if _has_moved(a, b) else None


def _has_moved(a: QuestionFeatures, b: QuestionFeatures) -> bool:
    """Whether a word has changed places with one that was exchanged for its synonym."""
    shared = a.stems & b.stems
    in_a, in_b = ([word.key in shared for word in one.content] for one in (a, b))
    return len(in_a) == len(in_b) and in_a != in_b


def _names(a: QuestionFeatures, b: QuestionFeatures) -> bool:
    """A name has no synonyms."""
    return a.literals != b.literals or any(
        word.name and word.name not in other.spellings
        for one, other in ((a, b), (b, a))
        for word in one.content
    )


def _negation(a: QuestionFeatures, b: QuestionFeatures) -> bool:
    if a.negations != b.negations:
        return True
    in_a, in_b = (
        {sense for word in one.content if word.is_negated for sense in word.senses}
        for one in (a, b)
    )
    return bool(in_a and in_b) and in_a.isdisjoint(in_b)


def _time(a: QuestionFeatures, b: QuestionFeatures) -> bool:
    return a.times != b.times or len({a.tense, b.tense} - {None}) > 1


def _qualifiers(a: QuestionFeatures, b: QuestionFeatures) -> bool:
    return (
        a.decisive != b.decisive
        or _opposed(a, b, frozenset(["and"]), frozenset(["or"]))
        or _opposed(a, b, words.FIRST_PERSON, words.SECOND_PERSON)
    )


def _opposed(
    a: QuestionFeatures, b: QuestionFeatures, these: frozenset[str], those: frozenset[str]
) -> bool:
    has = {(bool(one.small & these), bool(one.small & those)) for one in (a, b)}
    return has == {(True, False), (False, True)}


def _small_words(a: QuestionFeatures, b: QuestionFeatures) -> bool:
    """A rewording may add or drop the grammar around a word, but "for me" is not "for them"."""
    in_a, in_b = (
        Counter(words.SAME_PART.get(w.key, w.key) for w in one.words if not w.is_content)
        for one in (a, b)
    )
    added, dropped = (in_b - in_a).keys(), (in_a - in_b).keys()
    return bool(added and dropped) or not added | dropped <= words.DISPENSABLE


def _wording(a: QuestionFeatures, b: QuestionFeatures) -> bool:
    if a.quotations != b.quotations:
        return True
    # Without content, as in "who is it", the small words are the question.
    return not (a.content and b.content) or bool((a.stems | b.stems) & words.ABOUT_WORDING)


def _content(a: QuestionFeatures, b: QuestionFeatures) -> bool:
    length = min(len(a.content), len(b.content))
    if length < _SHORT and (a.stems | b.stems) & words.DEFINING:
        return a.stems - words.DEFINING != b.stems - words.DEFINING or not (
            a.senses & b.senses & words.DEFINING or (a.stems ^ b.stems) <= words.DEFINING
        )
    in_a, in_b = (
        {word.key for word in one.content if not _has_partner(word, other, length >= _SHORT)}
        for one, other in ((a, b), (b, a))
    )
    if in_a and in_b:  # an exchange, such as "get" for "set", is no padding
        return True
    allowed = 0 if length < _SHORT else length // _WORDS_PER_VAGUE
    return len(in_a | in_b) > allowed or not in_a | in_b <= words.VAGUE


def _has_partner(word: QuestionWord, other: QuestionFeatures, loosely: bool) -> bool:
    shared = word.senses & other.senses
    return any(loosely or not sense.startswith(words.LOOSE) for sense in shared)


_CHECKS: dict[str, Callable[[QuestionFeatures, QuestionFeatures], bool]] = {
    "numbers": lambda a, b: a.figures != b.figures,
    "kind of question": lambda a, b: a.asks != b.asks,
    "names": _names,
    "negation": _negation,
    "time": _time,
    "qualifiers": _qualifiers,
    "content words": _content,
    "wording": _wording,
    "direction": is_turned,
}
