"""Which passages bear out a reply. It goes by words, so it is quick and can show its reasons."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from retrieval.terms import sentences, terms

_SHARE = 0.6  # of a sentence's words, by weight, that a passage must hold
_SHARE_OF_NEW = 0.5  # and of those that the question did not bring
_ECHO = 0.4  # the weight of a word that only repeats the question
_QUOTES = 2  # for each sentence of the reply
_FIGURE = re.compile(r"\d+(?:[.,]\d+)*")
_YEAR = re.compile(r"(?:19|20)\d\d")
_NUMBERS = {
    word: str(value)
    for value, word in enumerate(
        terms("two three four five six seven eight nine ten eleven twelve"), start=2
    )
}
_LIST_MARK = re.compile(r"^\W*\d{1,2}[.)]\s")
_NAME = re.compile(r"(?<=[^.!?:\s] )[A-Z][a-z]{2,}")
_DISCLAIMS = re.compile(
    r"\b(?:(?:do|does|did)(?: not|n['’]t) (?:know|say|mention|contain|provide|give|specify|state"
    r"|have (?:any|enough|that|the|access|info))|no (?:information|mention)"
    r"|(?:cannot|can['’]t|unable to|could(?: not|n['’]t)) (?:find|answer|tell|determine|provide)"
    r"|not (?:\w+ly )?(?:mentioned|specified|provided|stated|given))",
    re.IGNORECASE,
)
_NEGATIVE = re.compile(
    r"\b(?:no[tr]?|none|never|neither|cannot|without|except|unless|exclud\w+)\b|n['’]t\b",
    re.IGNORECASE,
)
_DENIAL = re.compile(
    r"(?:\b(?:not?|never|cannot)|n['’]t)\s(?!only\b|\w+\sthan\b)((?:[^\W\d]+\s?){1,3})",
    re.IGNORECASE,
)
_FULL_STOP = re.compile(r"(?<=[.!?])\s+|\n\n")  # a line's end may only be a wrap
# Words that frame an answer, and that its source has no reason to hold.
_FRAMING = frozenset(
    terms(
        "according answer based data document file given information mention page passage provided "
        "say says state states text"
    )
)


@dataclass(frozen=True)
class Support:
    passage: int  # its place among those given
    quotes: list[tuple[int, int]]  # the start and end of the sentences that bear the reply out


def disclaims(text: str) -> bool:
    """Whether it says that the answer is not known."""
    return bool(_DISCLAIMS.search(text))


def supporting(reply: str, passages: Sequence[str], question: str = "") -> list[Support]:
    """For each of the reply's sentences the one best passage, if any, in order of first use.

    A passage must hold most of the sentence's words, most of what it adds to the question, and all
    of its figures and names, and must not say the opposite.
    """
    held = [_words(passage) for passage in passages]
    spread = Counter(word for words in held for word in words)
    asked = _words(question)

    def weight(words: set[str]) -> float:
        return sum(
            (1 + math.log((len(held) + 1) / max(spread[word], 1)) / 4)
            * (_ECHO if word in asked else 1)
            for word in words
        )

    quotes: dict[int, set[tuple[int, int]]] = {}
    for start, end in sentences(reply):
        sentence = _LIST_MARK.sub("", reply[start:end])
        claim = _words(sentence) - _FRAMING
        if not claim or disclaims(sentence) or sentence.endswith(("?", ":")):
            continue
        new = claim - asked or claim
        specific = {word for word in claim if word[0].isdigit()}
        specific |= claim & _words(" ".join(_NAME.findall(sentence)))
        topics = [words & (claim - new) for words in held]
        shares = [
            (weight(claim & words) / weight(claim), -at)
            for at, words in enumerate(held)
            if specific & new <= words
            and weight(new & words) >= _SHARE_OF_NEW * weight(new)
            and not _is_about_another(topics[at], topics, specific)
            and not _is_of_another_year(words, claim)
            and not _mixes_rows(passages[at], specific)
            and not _contradicts(passages[at], sentence, claim)
        ]
        share, at = max(shares, default=(0, 0))
        if share >= _SHARE:
            quotes.setdefault(-at, set()).update(_quoted(passages[-at], claim, new))
    return [Support(at, sorted(spans)) for at, spans in quotes.items()]


def _is_about_another(topic: set[str], topics: Sequence[set[str]], specific: set[str]) -> bool:
    """Whether a rival has the same words of the question, and the name or year that this lacks."""
    return bool(topic) and any(rival > topic and (rival - topic) & specific for rival in topics)


def _is_of_another_year(held: set[str], claim: set[str]) -> bool:
    years, claimed = (set(filter(_YEAR.fullmatch, words)) for words in (held, claim))
    return bool(years) and not claimed <= years


def _mixes_rows(passage: str, specific: set[str]) -> bool:
    """Whether a claim pairs names or figures of a table that no row has together."""
    header, *rows = [_words(line) for line in passage.splitlines() if " | " in line] or [set()]
    cells = [(row & specific) - header for row in rows]
    named = set().union(*cells)
    # Several whole rows may be meant, but each then has two things to say.
    return (
        len(named) > 1
        and named not in cells
        and any(len(row) == 1 and not any(row < other for other in cells) for row in cells)
    )


def _contradicts(passage: str, sentence: str, claim: set[str]) -> bool:
    """Whether one of the two denies a word that the other plainly affirms."""
    nearest = max(_FULL_STOP.split(passage), key=lambda each: len(_words(each) & claim))
    return any(
        _denied(one) & _words(other) and not _NEGATIVE.search(other)
        for one, other in ((sentence, nearest), (nearest, sentence))
    )


def _denied(text: str) -> set[str]:
    """Each word that comes only after a "not"."""
    following = {term for words in _DENIAL.findall(text) for term in terms(words)[:1]}
    return following - _words(_DENIAL.sub(" ", text))


def _quoted(passage: str, claim: set[str], new: set[str]) -> list[tuple[int, int]]:
    """The sentence that holds most of what the claim adds, and another if that adds much."""
    words = {(start, end): _words(passage[start:end]) for start, end in sentences(passage)}
    chosen: list[tuple[int, int]] = []
    left = set(claim)
    while len(chosen) < _QUOTES and words:
        best = max(words, key=lambda span: (len(words[span] & left & new), len(words[span] & left)))
        if len(words[best] & left & new) < (2 if chosen else 1):
            break
        chosen.append(best)
        left -= words.pop(best)
    return chosen


def _words(text: str) -> set[str]:
    """Terms, with each figure whole and in digits: 1,250.00 is 1250, and five is 5."""
    figures = {_plain(figure) for figure in _FIGURE.findall(text)}
    return figures | {_NUMBERS.get(term, term) for term in terms(_FIGURE.sub(" ", text))}


def _plain(figure: str) -> str:
    digits = re.sub(r",(?=\d{3}\b)", "", figure).replace(",", ".")
    return digits.rstrip("0").rstrip(".") if "." in digits else digits.lstrip("0") or "0"
