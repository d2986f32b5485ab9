"""Compiles an admin's words and patterns."""

import re
from collections import defaultdict
from functools import lru_cache

from safety.expressions import Expression, PatternError, View, literal
from safety.folding import fold

MAX_ENTRY = 200
# Each search is linear, but a pattern such as `a*b|a` can make every one read to the end.
MAX_MATCHES = 1000

# Chinese, Japanese and Thai put no spaces between words, and Korean none before particles.
_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u11ff\u1780-\u17ff\u2e80-\u9fff\U00020000-\U0003ffff]"
)
_BOUNDARY = r"[^\pL\pM\pN]|[\x{e00}-\x{eff}\x{1000}-\x{11ff}\x{1780}-\x{17ff}\x{2e80}-\x{9fff}]"
_GAP = r"[\s_-]+"
_END = ""

Trie = dict[str, "Trie"]


@lru_cache(maxsize=128)
def compile_list(words: tuple[str, ...], patterns: tuple[str, ...]) -> tuple[Expression, ...]:
    """Raises PatternError, naming the entry at fault."""
    expressions = _words(words)
    for pattern in patterns:
        expressions += _pattern(pattern)
    return tuple(expressions)


def word_for(words: tuple[str, ...], found: str) -> str:
    """The entry as the admin wrote it, whatever case or disguise it was found in."""
    return _by_spelling(words).get(_spelling(found), "")


@lru_cache(maxsize=128)
def _by_spelling(words: tuple[str, ...]) -> dict[str, str]:
    return {_spelling(form): word for word in words for form in (word.upper(), word.lower(), word)}


def _spelling(word: str) -> str:
    return re.sub(_GAP, " ", fold(fold(word).upper()).casefold())


def _pattern(pattern: str) -> list[Expression]:
    """Tried on the folded text, to see through disguises, and as written, for other scripts."""
    try:
        both = [
            Expression(pattern, folded=folded, max_matches=MAX_MATCHES) for folded in (True, False)
        ]
        _prepare(both[0])
    except PatternError as error:
        raise PatternError(f"the pattern “{pattern}” is not valid RE2 ({error})") from error
    return both


def _words(words: tuple[str, ...]) -> list[Expression]:
    tries: dict[tuple[bool, bool], Trie] = defaultdict(dict)
    for word in words:
        if len(word) > MAX_ENTRY:
            raise PatternError(f"“{word[:30]}…” is longer than {MAX_ENTRY} characters")
        if folded := fold(word).strip():
            node = tries[_needs_boundary(folded[0]), _needs_boundary(folded[-1])]
            for atom in _atoms(word):
                node = node.setdefault(atom, {})
            node[_END] = {}
    try:
        return [
            _prepare(
                Expression(
                    (rf"(?:\A|{_BOUNDARY})" if before else "")
                    + f"((?i){_alternatives(trie)})"
                    + (rf"(?:{_BOUNDARY}|\z)" if after else ""),
                    group=1,
                )
            )
            for (before, after), trie in tries.items()
        ]
    except PatternError as error:
        raise PatternError("it has too many words; split it into several lists") from error


def _prepare(expression: Expression) -> Expression:
    """Compiles the form that streams use, so that it cannot fail in the middle of a reply."""
    expression.undecided(View("", folded=True), 0)
    return expression


def _needs_boundary(character: str) -> bool:
    return character.isalnum() and not _UNSPACED.match(character)


def _atoms(word: str) -> list[str]:
    atoms = []
    for character in " ".join(word.split()):
        # Folding depends on case (Н passes for H, but н is no h), so both forms are listed.
        forms = sorted({fold(character.lower()).lower(), fold(character.upper()).lower()})
        spellings = ["".join(map(literal, form)) for form in forms if form]
        if character == " ":
            atoms.append(_GAP)
        elif spellings:
            atoms.append(spellings[0] if len(spellings) == 1 else f"(?:{'|'.join(spellings)})")
    return atoms


def _alternatives(node: Trie) -> str:
    """Longer entries come first, so "blue moon" wins over "blue"."""
    branches = [atom + _alternatives(child) for atom, child in node.items() if atom != _END]
    if not branches:
        return ""
    if _END in node:
        return f"(?:{'|'.join(branches)})?"
    return branches[0] if len(branches) == 1 else f"(?:{'|'.join(branches)})"
