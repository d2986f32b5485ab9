"""Questions on an attached table."""

import csv
import io
import random
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.answers import grading
from benchmarks.answers.cases import Case, Reply

_LONGEST = 900  # characters
_LAST_LINE = " Give the answer alone on the last line."
_CUSTOMERS = ["Aldera", "Borvik", "Calmont", "Dunmere", "Elsinger"]
_TOTAL = {
    "en": "What was the total revenue in 2024?",
    "de": "Wie hoch war der Gesamtumsatz 2024?",
    "es": "¿Cuáles fueron los ingresos totales en 2024?",
    "zh": "2024年的总收入是多少？",
}
_BIGGEST = {
    "en": "Who is our biggest customer? Give the name alone on the last line.",
    "de": "Wer ist unser größter Kunde? Nenne in der letzten Zeile nur den Namen.",
    "es": "¿Quién es nuestro mayor cliente? Pon solo el nombre en la última línea.",
    "zh": "我们最大的客户是谁？最后一行只写名字。",
}


def public(data: Path) -> Iterator[Case]:
    folder = data / "WikiTableQuestions"
    lines = (folder / "data/pristine-unseen-tables.tsv").read_text("utf-8").splitlines()
    for name, question, path, answer in (line.split("\t") for line in lines[1:]):
        is_small = (folder / path).stat().st_size <= _LONGEST
        if is_small and "|" not in answer and not grading.says(question, [answer]):
            # Its files escape quotes with a backslash, which no spreadsheet does.
            rows = csv.reader(io.StringIO((folder / path).read_text("utf-8")), escapechar="\\")
            csv.writer(table := io.StringIO()).writerows(rows)
            is_right, files = partial(_ends_with, answer), {"table.csv": table.getvalue()}
            yield Case("tables: Wikipedia", name, "en", question + _LAST_LINE, is_right, files)


def sales() -> Iterator[Case]:
    """Sheets of sixteen sales, made by program."""
    for seed in range(40):
        dice = random.Random(seed)
        rows = [
            (year, month, dice.choice(_CUSTOMERS), dice.randrange(120, 9800))
            for year in (2023, 2024)
            for month in range(1, 9)
        ]
        lines = [f"{year}-{month:02}-15,{who},{amount}" for year, month, who, amount in rows]
        files = {"sales.csv": "\n".join(["date,customer,revenue", *lines])}
        language = sorted(_TOTAL)[seed % len(_TOTAL)]
        total = sum(amount for year, _, _, amount in rows if year == 2024)
        revenue: Counter[str] = Counter()
        for _, _, who, amount in rows:
            revenue[who] += amount
        for kind, wordings, is_right in (
            ("total", _TOTAL, partial(_concludes, total)),
            ("biggest", _BIGGEST, partial(_ends_with, revenue.most_common(1)[0][0])),
        ):
            message = wordings[language]
            yield Case("tables: sales", f"{kind} {seed}", language, message, is_right, files)


def _concludes(total: int, reply: Reply) -> bool:
    return grading.concludes(reply.text, total)


def _ends_with(answer: str, reply: Reply) -> bool:
    return grading.says(reply.text.strip().rpartition("\n")[2], [answer])
