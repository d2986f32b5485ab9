"""Replies, each with its passages and those of them that bear it out."""

import gzip
import json
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

_BARE_CHARACTERS = 10


@dataclass(frozen=True)
class Case:
    title: str
    passages: list[str]
    question: str
    reply: str
    right: frozenset[int]


def workplace(part: str) -> Iterator[Case]:
    for chat in tomllib.loads(Path(__file__).with_name(f"{part}.toml").read_text("utf-8"))["chats"]:
        for question, reply, right in chat["cases"]:
            yield Case(chat["title"], chat["passages"], question, reply, frozenset(right))


def qed(path: Path, part: str) -> Iterator[Case]:
    """Each bare answer with its paragraph, and with that less the sentence that gives it."""
    for row in _of_part(_lines(path.read_bytes()), part):
        if row["annotation"]["explanation_type"] != "single_sentence":
            continue
        text, sentence = row["paragraph_text"], row["annotation"]["selected_sentence"]["string"]
        answer = _untokenised(row["annotation"]["answer"][0]["paragraph_reference"]["string"])
        title, question = row["title_text"], f"{row['question_text']}?"
        yield Case(title, [_untokenised(text)], question, answer, frozenset({0}))
        rest = _untokenised(text.replace(sentence, ""))
        if rest and answer not in rest:
            yield Case(title, [rest], question, answer, frozenset())


def cmrc(path: Path, part: str) -> Iterator[Case]:
    """A question with its bare answer, and with the answer to another about the same paragraph."""
    for article in _of_part(json.loads(path.read_bytes())["data"], part):
        paragraph = article["paragraphs"][0]
        first, last = paragraph["qas"][0], paragraph["qas"][-1]
        right, wrong = (each["answers"][0]["text"] for each in (first, last))
        given = article["title"], [paragraph["context"]], first["question"]
        yield Case(*given, right, frozenset({0}))
        # A long one is a statement of its own, which the paragraph does bear out.
        if len(wrong) <= _BARE_CHARACTERS and right not in wrong and wrong not in right:
            yield Case(*given, wrong, frozenset())


def scifact(folder: Path, part: str) -> Iterator[Case]:
    """Claims with an abstract that supports or contradicts them."""
    corpus = _lines(gzip.decompress((folder / "corpus.jsonl.gz").read_bytes()))
    abstracts = {row["_id"]: row["text"] for row in corpus}
    labelled = [row for row in _lines((folder / "queries.jsonl").read_bytes()) if row["metadata"]]
    for row in _of_part(sorted(labelled, key=lambda row: row["text"][::-1]), part):
        key, (evidence, *_) = next(iter(row["metadata"].items()))
        right = frozenset({0} if evidence["label"] == "SUPPORT" else ())
        yield Case("abstract.txt", [abstracts[key]], "", row["text"], right)


def _of_part(rows: list[Any], part: str) -> list[Any]:
    return rows[part == "held_out" :: 2]


def _lines(data: bytes) -> list[Any]:
    return [json.loads(line) for line in data.splitlines()]


def _untokenised(text: str) -> str:
    return re.sub(r" (?=[,.;:%)]|'s\b)|(?<=[($]) ", "", text.replace(" - ", "-")).strip()
