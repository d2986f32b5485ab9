"""English words by the part that they play in a question. Any other word is content."""

from pathlib import Path

from retrieval.terms import stem


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _classes(text: str) -> dict[str, str]:
    """Words joined by a slash count as the first of them."""
    return {word: group.split("/")[0] for group in text.split() for word in group.split("/")}


NUMBERS = {
    word: str(value)
    for value, word in [
        *enumerate("zero one two three four five six seven eight nine ten eleven twelve".split()),
        *enumerate("thirteen fourteen fifteen sixteen seventeen eighteen nineteen".split(), 13),
        *zip(range(20, 60, 10), ("twenty", "thirty", "forty", "fifty"), strict=True),
    ]
} | _classes("1st/first 2nd/second 3rd/third 4th/fourth 5th/fifth half twice hundred thousand")

NEGATIONS = _words("not no never without none neither nor nothing nobody non")

ASKING = _classes("how why when where who whom whose")

TIMES = _classes(
    """now/currently today tonight tomorrow yesterday ago last next before after during until/till
    since already still always soon"""
)
TENSES = {
    "past": _words("was were did had"),
    "future": _words("will"),
    "present": _words("is are am do does can has"),
}
IRREGULAR_PAST = _words("won lost made wrote built sold bought ran paid sent taught chose took")

# Small words that change an answer. Both questions must have the same ones.
DECISIVE = _classes(
    """should/ought must more less/fewer most least only too few many much up down out off over
    under above below inside outside behind against near except unless than again he/him/his
    she/her/hers"""
)

# What follows one of these has a role, which must not change.
PREPOSITIONS = _classes(
    "to/into/onto/towards/toward from of for in/within on/upon at with/using/via by about as"
)
# Pairs that differ only in style. "Books for children" are not "books about children".
INTERCHANGEABLE = frozenset(
    frozenset(pair.split("/"))
    for pair in "of/for of/in of/on of/about on/about on/in in/at in/with on/with to/for".split()
)

FIRST_PERSON = _words("i me my mine myself we us our ours")
SECOND_PERSON = _words("you your yours yourself")
AUXILIARIES = _classes(
    "is/am/are/was/were do/does/did can/could/may/might will/would/shall should must has/have/had"
)
JOINERS = _words("a an the and or")
SAME_PART = AUXILIARIES | {"an": "a", "which": "what"}
# A rewording may add or drop these. No preposition is one: "pay Visa" is not "pay with Visa".
DISPENSABLE = frozenset(SAME_PART.values()) | _words("the i me there really actually exactly")

FILLERS = (
    FIRST_PERSON
    | SECOND_PERSON
    | frozenset(AUXILIARIES)
    | JOINERS
    | DISPENSABLE
    | _words(
        """be been being having what which that this these those it its itself they them their
        here some any also just basically simply very quite so then
        thus therefore however but yet either both if whether while through regarding concerning
        such s"""
    )
)

# Words that pad a sentence more often than they carry it. A long text may gain or lose a few.
VAGUE = frozenset(
    map(
        stem,
        """ability able accomplish achieve additional aim all allow amount apply appropriate
        approach associated available based called capability case certain come consist contain
        corresponding create designed detail determine different done each employ enable ensure
        every exist facilitate feature follow following form found function functionality get give
        given go help helpful include including indicate information instance intended involve
        item kind known let like own located made main make manner means meant method
        necessary need object
        obtain offer one option order other parameter particular perform permit possess possible
        present process produce provide provided purpose refer related relevant represent require
        respective responsible result return serve set simple sort specific specifically specified
        specify supply take task thing tool type typically usage use used useful user usual usually
        utilize utilization utilise value variety various way work""".split(),
    )
)

# The answer to a request with one of these depends on its very words.
ABOUT_WORDING = frozenset(
    map(
        stem,
        """translate translation proofread grammar grammatical grammatically spell spelling rewrite
        rephrase reword paraphrase rhyme anagram pronounce pronunciation punctuation synonym antonym
        plural tense syllable vowel repeat say sentence phrase word""".split(),
    )
)
DEFINING = frozenset(map(stem, ("mean", "definition", "difference")))

LOOSE = "~"
"""Begins a group of synonyms that is too loose for a short question."""


def _senses() -> dict[str, frozenset[str]]:
    senses: dict[str, set[str]] = {}
    lines = Path(__file__).with_name("synonyms.txt").read_text(encoding="utf-8").splitlines()
    for line in lines:
        if not line.startswith("#"):
            for word in line.removeprefix(LOOSE).split():
                senses.setdefault(stem(word), {stem(word)}).add(line)
    return {word: frozenset(groups) for word, groups in senses.items()}


SENSES = _senses()
"""For a stem: itself, and each group of synonyms that it is in."""
