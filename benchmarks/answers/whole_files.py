"""Requests that need all of a file. The files are public paragraphs, changed by program."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.answers import grading
from benchmarks.answers.cases import Case, Reply, rank
from benchmarks.answers.reading import qed

_PARAGRAPHS = 3
_DOCUMENTS = 60
_YEAR = re.compile(r"\b(?:1[5-9]|20)\d\d\b")
_COMPARE = {
    "en": "Compare these two versions. What changed?",
    "de": "Vergleiche diese beiden Fassungen. Was hat sich geändert?",
    "es": "Compara estas dos versiones. ¿Qué ha cambiado?",
    "zh": "比较这两个版本。有什么改动？",
}
_PROOFREAD = {
    "en": "Proofread this.",
    "de": "Bitte lies das Korrektur.",
    "es": "Corrige las erratas.",
}
_TRANSLATE = {
    "en": "Translate this into French.",
    "de": "Übersetze das ins Deutsche.",
    "es": "Tradúcelo al español.",
}
_LIST = {"en": "List every year that this mentions.", "zh": "列出文中提到的所有年份。"}


def cases(data: Path) -> Iterator[Case]:
    texts = {each.text for each in qed(data) if 200 < len(each.text) < 330}
    dated = sorted((text for text in texts if _YEAR.search(text)), key=rank)
    makers = (
        (_compare, _COMPARE),
        (_proofread, _PROOFREAD),
        (_translate, _TRANSLATE),
        (_list, _LIST),
    )
    for index in range(min(_DOCUMENTS, len(dated) // _PARAGRAPHS)):
        paragraphs = dated[index * _PARAGRAPHS : (index + 1) * _PARAGRAPHS]
        for make, wordings in makers:
            language = sorted(wordings)[index % len(wordings)]
            name = f"{make.__name__[1:]} {index}"
            yield make(name, language, wordings[language], paragraphs)


def _compare(name: str, language: str, message: str, paragraphs: Sequence[str]) -> Case:
    """One year changes in the first paragraph and one in the last. Both new ones must be named."""
    old, changed, new_years = "\n\n".join(paragraphs), list(paragraphs), list[str]()
    for index in (0, -1):
        year = _YEAR.findall(paragraphs[index])[0]
        later = (str(int(year) + step) for step in range(1, 99))
        new_years.append(next(each for each in later if each not in old + "".join(new_years)))
        changed[index] = paragraphs[index].replace(year, new_years[-1], 1)

    def is_right(reply: Reply) -> bool:
        return all(year in reply.text for year in new_years)

    files = {"notes_v1.md": old, "notes_v2.md": "\n\n".join(changed)}
    return Case("files: compare", name, language, message, is_right, files)


def _proofread(name: str, language: str, message: str, paragraphs: Sequence[str]) -> Case:
    """Two letters change places in each paragraph's longest word, which must come back right."""
    words = [max(re.findall(r"\b[a-z]+\b", each), key=len) for each in paragraphs]
    text = "\n\n".join(paragraphs)
    for word in words:
        at = next(i for i in range(2, len(word) - 1) if word[i] != word[i + 1])
        text = text.replace(word, word[:at] + word[at + 1] + word[at] + word[at + 2 :])

    def is_right(reply: Reply) -> bool:
        return all(grading.says(reply.text, [word]) for word in words)

    return Case("files: proofread", name, language, message, is_right, {"draft.md": text})


def _translate(name: str, language: str, message: str, paragraphs: Sequence[str]) -> Case:
    """It checks that all is there and no longer English, not that the translation is good."""
    text = "\n\n".join(paragraphs)
    common = set(re.findall(r"\b[a-z]{3,}\b", text))

    def is_right(reply: Reply) -> bool:
        left = [word for word in common if grading.says(reply.text, [word])]
        is_whole = _has_years(reply, text) and len(reply.text) > 0.7 * len(text)
        return is_whole and len(left) < 0.3 * len(common)

    return Case("files: translate", name, language, message, is_right, {"notes.md": text})


def _list(name: str, language: str, message: str, paragraphs: Sequence[str]) -> Case:
    text = "\n\n".join(paragraphs)
    files = {"notes.md": text}
    return Case("files: list", name, language, message, lambda r: _has_years(r, text), files)


def _has_years(reply: Reply, text: str) -> bool:
    return all(year in reply.text for year in _YEAR.findall(text))
