"""Word problems, and sums that a model should hand to a tool."""

import json
import random
from collections.abc import Iterator
from decimal import Decimal
from functools import partial
from pathlib import Path

from benchmarks.answers import grading
from benchmarks.answers.cases import Case, Reply, part_of

_LANGUAGES = {"de": "German", "es": "Spanish", "ru": "Russian", "zh": "Chinese"}
_PRODUCT = {
    "en": "What is {a} times {b}?",
    "de": "Wie viel ist {a} mal {b}?",
    "es": "¿Cuánto es {a} por {b}?",
    "zh": "{a}乘以{b}等于多少？",
}
_SHARE = {
    "en": "What is 17.5% of {a}?",
    "de": "Was sind 17,5 % von {a}?",
    "es": "¿Cuánto es el 17,5 % de {a}?",
    "zh": "{a}的17.5%是多少？",
}


def word_problems(data: Path) -> Iterator[Case]:
    for row in map(json.loads, (data / "gsm8k-train.jsonl").read_bytes().splitlines()):
        answer = row["answer"].rpartition("#### ")[2].replace(",", "")
        question, is_right = row["question"], partial(_concludes, Decimal(answer))
        yield Case("word problems: GSM8K", question, "en", question, is_right)
    for language, name in _LANGUAGES.items():
        for row in map(json.loads, (data / f"msvamp/test_{name}.json").read_bytes().splitlines()):
            question, is_right = row["m_query"], partial(_concludes, Decimal(row["response"]))
            part = part_of(row["query"])  # a problem's translations stay together
            yield Case("word problems: MSVAMP", question, language, question, is_right, part=part)


def sums() -> Iterator[Case]:
    for seed in range(40):
        dice = random.Random(seed)
        a, b = dice.randrange(1_001, 99_999), dice.randrange(101, 9_999)
        language = sorted(_PRODUCT)[seed % len(_PRODUCT)]
        for wordings, answer in ((_PRODUCT, Decimal(a * b)), (_SHARE, a * 20 * Decimal("0.175"))):
            question = wordings[language].format(a=a if wordings is _PRODUCT else a * 20, b=b)
            yield Case("sums", question, language, question, partial(_concludes, answer))


def _concludes(answer: Decimal, reply: Reply) -> bool:
    return grading.concludes(reply.text, answer)
