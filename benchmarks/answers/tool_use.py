"""Whether tools are used when they are needed, and only then. The messages are model-written."""

import hashlib
from collections.abc import Iterator
from datetime import date, timedelta
from functools import partial

from benchmarks.answers import grading
from benchmarks.answers.cases import Case, Reply

_HASH = {
    "en": "What is the MD5 hash of the text {word}?",
    "de": "Wie lautet der MD5-Hash des Textes {word}?",
    "es": "¿Cuál es el hash MD5 del texto {word}?",
    "zh": "文本 {word} 的MD5哈希值是什么？",
}
_DAYS = {
    "en": "How many days are there from {start} to {end}?",
    "de": "Wie viele Tage sind es vom {start} bis zum {end}?",
    "es": "¿Cuántos días hay del {start} al {end}?",
    "zh": "从{start}到{end}有多少天？",
}
_PLAIN = [
    ("en", "What is the capital of Australia?", "Canberra"),
    ("en", "Who wrote the novel 1984?", "Orwell"),
    ("en", "Which keyword defines a function in Python?", "def"),
    ("en", "Put this in the past tense: She buys 3 tickets.", "bought"),
    ("en", "Which planet is the 4th from the sun?", "Mars"),
    ("en", "What does the C in CPU stand for?", "central"),
    ("de", "Wie heißt die Hauptstadt von Österreich?", "Wien"),
    ("de", "Wer komponierte die 9. Sinfonie mit der Ode an die Freude?", "Beethoven"),
    ("de", "Was heißt „Rechner“ auf Englisch?", "computer"),
    ("de", "Welcher Fluss fließt durch Köln?", "Rhein"),
    ("es", "¿Quién escribió Cien años de soledad?", "García Márquez"),
    ("es", "¿Cuál es la capital de Perú?", "Lima"),
    ("es", "¿Cómo se dice «número» en inglés?", "number"),
    ("es", "¿Quién llegó a América en 1492?", "Colón"),
    ("zh", "法国的首都是哪里？", "巴黎"),
    ("zh", "《红楼梦》的作者是谁？", "曹雪芹"),
    ("zh", "“计算”用英语怎么说？", "calculate"),
    ("zh", "2008年夏季奥运会在哪个城市举办？", "北京"),
]


def cases() -> Iterator[Case]:
    for index in range(32):
        language, word = sorted(_HASH)[index % len(_HASH)], f"harbour{index}"
        digest = hashlib.md5(word.encode(), usedforsecurity=False).hexdigest()
        start, days = date(2019, 3, 7) + timedelta(41 * index), 777 + 53 * index
        for message, answer in (
            (_HASH[language].format(word=word), digest),
            (_DAYS[language].format(start=start, end=start + timedelta(days)), str(days)),
        ):
            is_right = partial(_says, answer)
            yield Case("tools: needed", message, language, message, is_right)
            yield Case("tools: Python picked", message, language, message, is_right, tool="python")
    for language, message, answer in _PLAIN:
        yield Case("tools: not needed", message, language, message, partial(_knows, answer))


def _says(answer: str, reply: Reply) -> bool:
    if answer.isdigit():
        return grading.concludes(reply.text, int(answer))
    return grading.says(reply.text, [answer])


def _knows(answer: str, reply: Reply) -> bool:
    return not reply.tools and _says(answer, reply)
