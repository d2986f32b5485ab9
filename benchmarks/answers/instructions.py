"""Instructions that a program can check: those prompts of M-IFEval whose kinds are all below."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.answers.cases import Case, Reply

_LONGEST_PROMPT = 250


def _is_json(text: str) -> bool:
    try:
        json.loads(re.sub(r"\A```\w*|```\Z", "", text))
    except ValueError:
        return False
    return True


def _has(text: str, word: str) -> bool:
    return bool(re.search(rf"(?<![a-z]){re.escape(word.lower())}(?![a-z])", text.lower()))


_CHECKS: dict[str, Callable[..., bool]] = {
    "no_comma": lambda text: not re.search("[,、，]", text),
    "title": lambda text: bool(re.search(r"<<.+>>|『.+』", text)),
    "json_format": _is_json,
    "quotation": lambda text: text[:1] in ('"', "“", "«", "「") and text[-1] in '"”»」',
    "number_bullet_lists": lambda text, num_bullets: (
        len(re.findall(r"(?m)^\s*(?:[-*•] |・)", text)) == num_bullets
    ),
    "existence": lambda text, keywords: all(word.lower() in text.lower() for word in keywords),
    "forbidden_words": lambda text, forbidden_words: (
        not any(_has(text, word) for word in forbidden_words)
    ),
    "end_checker": lambda text, end_phrase: text.lower().endswith(end_phrase.lower().strip()),
    "postscript": lambda text, postscript_marker: postscript_marker.lower() in text.lower(),
}
for _language in ("english", "spanish", "french"):
    _CHECKS |= {f"{_language}_lowercase": str.islower, f"{_language}_capital": str.isupper}


def cases(data: Path) -> Iterator[Case]:
    for language in ("en", "es", "fr", "ja"):
        lines = (data / f"m-ifeval/{language}_input_data.jsonl").read_bytes().splitlines()
        for row in map(json.loads, lines):
            kinds = [each.rpartition(":")[2] for each in row["instruction_id_list"]]
            if set(kinds) <= _CHECKS.keys() and len(row["prompt"]) <= _LONGEST_PROMPT:
                is_right = partial(_follows, list(zip(kinds, row["kwargs"], strict=True)))
                yield Case("instructions", row["prompt"], language, row["prompt"], is_right)


def _follows(asked: Sequence[tuple[str, dict[str, Any]]], reply: Reply) -> bool:
    text = reply.text.strip()
    return bool(text) and all(_CHECKS[kind](text, **details) for kind, details in asked)
