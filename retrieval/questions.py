"""What to search for, given the last things that a person said. The word lists are English."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from retrieval import bm25
from retrieval.terms import terms

_LONGEST = 600  # characters; of a longer message, its start and end are searched
_CONTEXT_WEIGHT = 0.6
_FOLLOW_UPS = 4

_CONTINUES = re.compile(
    r"\W*(?:(?:and|but|also|or|so|then|ok(?:ay)?)\b\W*)*(?:what|how) about\b\W*"
    r"|\W*(?:ok(?:ay)?\W+)?(?:and|also|or|same for|what of|und|et|y)\b\W*",
    re.IGNORECASE,
)
_POINTS_BACK = re.compile(
    r"\b(?:it|its|they|them|their|he|him|his|she|her|those|these|(?:that|this|the other) one"
    r"|the (?:same|former|latter))\b|\b(?:that|this|there|then|more|else)\W*$",
    re.IGNORECASE,
)
# The "it" of "How long does it take to get a refund?" points at nothing, and nor does "IT".
_EMPTY_IT = re.compile(r"\bIT\b|\b[Ii]t(?= (?:\w+ ){1,2}(?:to|that) \w+ (?:an? |the |my )?\w{3})")
_NUMBER = re.compile(r"\b\d+\b")
_OVERVIEW = re.compile(
    r"\b(?:summar(?:i[sz]e|y)|sum (?:\w+ )?up|tl;?dr|overview|recap|gist|outline"
    r"|(?:key|main) (?:points|ideas|takeaways|findings)"
    r"|zusammenfass\w*|résume[rz]?(?=[ -](?:ce|le|la|moi))|resum(?:en|ir))\b"
    r"|\bfasse?\b.*\bzusammen\b|总结|要約"
    r"|^\W*what(?:'s|’s| is| are) (?:in )?(?:this|it|these|the)"
    r"(?: (?:document|file|pdf|paper|report|recording)s?)?(?: about)?\W*$",
    re.IGNORECASE,
)
_OF_SOMETHING_ELSE = re.compile(
    r"(?<!\bin )\b(?:about|regarding|concerning) (?!\d)\w"
    r"|\b(?:section|chapter|page|slide|clause)s? (?:\d|on\b)"
    r"|\b(?:in|on|from|under|does|did|wrote) the (?:\w+ )?(?:summary|overview|outline)\b"
    r"|\b(?:summary|overview) (?:sheet|tab|section)\b"
    r"|\boutline for (?:my|our|an?)\b|\bour (?:conversation|chat)\b|\bthis chat\b",
    re.IGNORECASE,
)
_VAGUE = frozenset(
    terms(
        "analyse analyze attached check describe doc document explain feedback file help here look "
        "make opinion paper pdf read report review say see take tell think thoughts"
    )
)


@dataclass(frozen=True)
class Question:
    text: str
    words: bm25.Weights


def standalone(text: str) -> Question:
    half = _LONGEST // 2
    text = text if len(text) <= _LONGEST else f"{text[:half]}\n{text[-half:]}"
    return Question(text, bm25.of_question(text))


def in_context(said: Sequence[str]) -> Question:
    """The last message, completed from those before it if it cannot stand alone."""
    *earlier, last = said[-_FOLLOW_UPS - 1 :]
    if not earlier or not _follows_up(last):
        return standalone(last)
    context = in_context(earlier).text
    opening = _CONTINUES.match(last)
    added = last[opening.end() :] if opening else last
    # "and in 2023?" takes the place of the year that was asked about.
    for number in _NUMBER.findall(added):
        if old := re.search(rf"\b\d{{{len(number)}}}\b", context):
            context = re.sub(rf"\b{old.group()}\b", number, context)
    whole = standalone(f"{context} {added}")
    words = dict.fromkeys(whole.words, _CONTEXT_WEIGHT) | bm25.of_question(added)
    return Question(whole.text, words)


def wants_overview(text: str) -> bool:
    """Whether it asks about a document as a whole, which no search can answer."""
    is_asked = len(text) <= _LONGEST and bool(_OVERVIEW.search(text))
    return is_asked and not _OF_SOMETHING_ELSE.search(text)


def names_no_topic(text: str) -> bool:
    """Like "What do you think?", which can only be about whatever came with it."""
    return _VAGUE.issuperset(terms(text))


def _follows_up(text: str) -> bool:
    if len(text) > _LONGEST // 4:
        return False
    own = len(terms(text))
    is_fragment = text.rstrip().endswith(("?", "？")) and len(text.split()) <= 3 and own <= 1
    is_linked = _CONTINUES.match(text) or _POINTS_BACK.search(_EMPTY_IT.sub("", text))
    return is_fragment or (bool(is_linked) and own <= 4)
