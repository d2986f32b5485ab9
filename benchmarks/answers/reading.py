"""Questions to a knowledge base, some of which it does not answer."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks.answers import grading
from benchmarks.answers.cases import Case, Reply, rank

_QUESTIONS = Path(__file__).with_name("handbook")
_DOCUMENTS = Path(__file__).parents[1] / "knowledge" / "documents"
_SHELVED = 120  # paragraphs of each public set; as many again are asked about but left out
_IN_A_FILE = 10
_EDGE = r"\b(?<!\d[.,](?=\d))(?!(?<=\d)[.,]\d)"  # of a word, and not inside 2.5
_LONGEST_ANSWER = 5  # words; a longer one has too many right wordings


@dataclass(frozen=True)
class Passage:
    title: str
    text: str
    question: str
    answers: Sequence[str]

    @property
    def section(self) -> str:
        return f"## {self.title}\n\n{self.text}"


def qed(data: Path) -> list[Passage]:
    """Its text is tokenized, so the spaces before punctuation are taken out again."""
    rows = map(json.loads, (data / "qed-dev.jsonlines").read_bytes().splitlines())
    return [
        Passage(
            row["title_text"],
            re.sub(r" (?=[,.;:)]|'s)|(?<=\() ", "", row["paragraph_text"]),
            row["question_text"] + "?",
            [spans[0]["string"] for spans in row["original_nq_answers"] if len(spans) == 1],
        )
        for row in rows
        if row["annotation"]["explanation_type"] == "single_sentence"
    ]


def cmrc(data: Path) -> list[Passage]:
    articles = json.loads((data / "cmrc2018_trial.json").read_bytes())["data"]
    return [
        Passage(article["title"], each["context"], qa["question"], [qa["answers"][0]["text"]])
        for article in articles
        for each in article["paragraphs"]
        for qa in [min(each["qas"], key=lambda qa: len(qa["answers"][0]["text"]))]
    ]


def public(data: Path) -> Iterator[Case]:
    for language, passages in (("en", qed(data)), ("zh", cmrc(data))):
        usable = {each.title: each for each in passages if _is_gradable(each)}
        ranked = sorted(usable.values(), key=lambda each: rank(each.title))
        count = min(_SHELVED, len(ranked) * 2 // 3)
        shelved, left_out = ranked[:count], ranked[count : 2 * count]
        shelf = {
            f"articles-{language}-{start // _IN_A_FILE + 1}.md": "\n\n".join(
                each.section for each in shelved[start : start + _IN_A_FILE]
            )
            for start in range(0, count, _IN_A_FILE)
        }
        ask = partial(_case, "articles", language, shelf)
        for each in shelved:
            yield ask(each.question, each.section, partial(grading.says, answers=each.answers))
        whole = grading.folded("\n".join(shelf.values()))
        for each, other in zip(left_out, shelved, strict=False):
            if not any(grading.folded(answer) in whole for answer in each.answers):
                yield ask(each.question, other.section, None)


def handbook() -> Iterator[Case]:
    """English documents, asked in five languages. All of it is model-written.

    A line has a language, a question and a pattern of its answer, if the documents have one.
    """
    shelf = {path.name: path.read_text("utf-8") for path in sorted(_DOCUMENTS.glob("*.md"))}
    for part in ("tuning", "held-out"):
        for line in (_QUESTIONS / f"{part}.tsv").read_text("utf-8").splitlines():
            language, question, pattern = line.split("\t")
            has_answer = partial(_matches, pattern) if pattern else None
            name = "handbook" if language == "en" else "handbook, other languages"
            everything = "\n\n".join(shelf.values())
            yield _case(name, language, shelf, question, everything, has_answer, part)


def _matches(pattern: str, text: str) -> bool:
    spaced = re.sub(r"[\u4e00-\u9fff](?=\d)|\d(?=[\u4e00-\u9fff])", r"\g<0> ", text)
    return bool(re.search(pattern.replace(r"\b", _EDGE), spaced, re.IGNORECASE))


def _is_gradable(passage: Passage) -> bool:
    lengths = [len(grading.folded(answer).split()) for answer in passage.answers]
    return (
        0 < min(lengths, default=0) <= _LONGEST_ANSWER
        and len(passage.text) <= 900
        and grading.says(passage.text, passage.answers)
        and not grading.says(passage.question, passage.answers)
    )


def _case(
    source: str,
    language: str,
    shelf: dict[str, str],
    question: str,
    found: str,
    has_answer: Callable[[str], bool] | None,
    part: str | None = None,
) -> Case:
    def is_right(reply: Reply) -> bool:
        if has_answer is None:
            return grading.admits(reply.text)
        return has_answer(reply.text) and not grading.admits(reply.text)

    task = f"{'knowledge' if has_answer else 'admitting'}: {source}"
    return Case(
        task, question, language, question, is_right, {}, shelf, found, has_answer, part=part
    )
