"""A question as the features that verification compares."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from retrieval.matching import vocabulary as words
from retrieval.matching.phrases import standardise
from retrieval.terms import stem

_MARKS = "\u0300-\u036f\u0483-\u0489\u0591-\u05c7\u064b-\u065f\u0900-\u0eff"  # not \w, but in words
_TOKEN = re.compile(
    rf"""(?P<number>(?<![\w)])-?\.?\d+(?:[.,:/-]\d+)*(?:st|nd|rd|th|s\b|!)?)
    |(?P<code>(?<![\w-])--?[a-z][\w-]*|(?<![\w)])\.\w+|\w+(?:[./\\@]\w+)+|\w*[_\d]\w*|\w+[+#]+(?!\w))
    |(?P<word>[\w{_MARKS}]+)
    |(?P<stop>[.?!:;\n](?=\s|$)|\n)
    |(?P<symbol>(?<=\s)-(?=\s)|(?<=[\[\d]):|[^\w\s,'"`“”‘()?.:;-])""",
    re.VERBOSE | re.IGNORECASE,
)
_THOUSANDS = re.compile(r"\d{1,3}(?:,\d{3})+(?:\.\d+)?")
_QUOTED = re.compile(r"""```.*?```|`[^`]+`|"[^"]+"|“[^”]+”|(?<!\w)'[^']+'(?!\w)""", re.DOTALL)
_BRACKETED_SUM = re.compile(r"\([^()]*\d[^()]*[-+*/][^()]*\)")


@dataclass(frozen=True)
class QuestionWord:
    key: str  # a content word's stem; otherwise the word in its standard form
    is_content: bool
    role: str = ""  # the preposition before it
    name: str = ""  # how it is spelt, in lower case, if it is a name
    is_negated: bool = False

    @property
    def senses(self) -> frozenset[str]:
        return words.SENSES.get(self.key) or frozenset([self.key])


@dataclass(frozen=True)
class QuestionFeatures:
    words: tuple[QuestionWord, ...]
    content: tuple[QuestionWord, ...]
    stems: frozenset[str]
    senses: frozenset[str]
    figures: tuple[str, ...]  # numbers and symbols, in order
    literals: frozenset[str]  # identifiers, flags, addresses
    quotations: frozenset[str]  # quoted text and code of more than one word
    spellings: frozenset[str]  # in lower case
    negations: int
    tense: str | None
    asks: frozenset[str]
    times: frozenset[str]
    decisive: frozenset[str]
    small: frozenset[str]  # the words that are not content


@lru_cache(maxsize=4096)
def features_of(question: str) -> QuestionFeatures:
    text = unicodedata.normalize("NFC", question).replace("’", "'").strip()
    text = text.lower() if text.isupper() and text.count(" ") > 1 else text
    quotations = {quoted.strip("`\"'“”") for quoted in _QUOTED.findall(text)}
    quotations.update(_BRACKETED_SUM.findall(text))
    tokens = list(_tokens(standardise(re.sub(r"[^\S\n]+", " ", text))))
    found = tuple(_words(tokens))
    content = tuple(word for word in found if word.is_content)
    spelt = [token.lower() for kind, token in tokens if kind == "word"]
    small = frozenset(word.key for word in found if not word.is_content)
    asks = {words.ASKING[word] for word in small & words.ASKING.keys()}
    if spelt and spelt[0] in words.AUXILIARIES and not asks:
        asks.add(words.AUXILIARIES[spelt[0]])
    return QuestionFeatures(
        words=found,
        content=content,
        stems=frozenset(word.key for word in content),
        senses=frozenset().union(*(word.senses for word in content)),
        figures=tuple(token for kind, token in tokens if kind in ("number", "symbol")),
        literals=frozenset(token for kind, token in tokens if kind == "code"),
        quotations=frozenset(quoted for quoted in quotations if " " in quoted),
        negations=sum(word in words.NEGATIONS for word in spelt),
        spellings=frozenset(spelt),
        tense=_tense(spelt),
        asks=frozenset(asks),
        times=small.intersection(words.TIMES),
        decisive=small.intersection(words.DECISIVE),
        small=small,
    )


def _tense(spelt: list[str]) -> str | None:
    """As far as the auxiliaries say, or else the verb in "who owned" and "what happens"."""
    for tense, auxiliaries in words.TENSES.items():
        if not auxiliaries.isdisjoint(spelt):
            return tense
    verb = spelt[1] if len(spelt) > 1 and spelt[0] in ("who", "what") else ""
    if verb.endswith("ed") or verb in words.IRREGULAR_PAST:
        return "past"
    return "present" if verb.endswith("s") and spelt[0] == "who" else None


def _tokens(text: str) -> Iterator[tuple[str, str]]:
    for match in _TOKEN.finditer(text):
        kind, token = match.lastgroup or "", match[0]
        if kind == "word" and token.lower() in words.NUMBERS:
            # "One of" and "the one that" count nothing.
            if token.lower() != "one" or not re.match(r" (?:of|that|can)\b", text[match.end() :]):
                kind, token = "number", words.NUMBERS[token.lower()]
        elif _THOUSANDS.fullmatch(token):
            token = token.replace(",", "")
        elif token == "&":
            kind, token = "word", "and"
        yield kind, token


def _words(tokens: list[tuple[str, str]]) -> Iterator[QuestionWord]:
    role, negated, opens = "", False, True
    for kind, token in tokens:
        if kind == "stop":
            role, negated, opens = "", False, True
            continue
        lower = token.lower()
        # "US" and "vitamin A" are not "us" and "a".
        is_acronym = token.isupper() and token != "I" and (len(token) > 1 or not opens)
        small = None if kind != "word" or is_acronym else _small(lower)
        if small is not None:
            role = small if small in words.PREPOSITIONS else role
            negated = small == "not"
            yield QuestionWord(small, is_content=False)
        else:
            key = stem(lower) if kind == "word" and not is_acronym else lower
            is_name = kind == "word" and (is_acronym or (token[0].isupper() and not opens))
            yield QuestionWord(key, True, role, lower if is_name else "", negated)
            if kind == "word" and key not in words.VAGUE:
                role, negated = "", False
        opens = False


def _small(word: str) -> str | None:
    if word in words.NEGATIONS:
        return "not"
    for table in (words.ASKING, words.TIMES, words.DECISIVE, words.PREPOSITIONS):
        if word in table:
            return table[word]
    return word if word in words.FILLERS else None
