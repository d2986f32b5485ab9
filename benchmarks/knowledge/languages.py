"""Questions in several languages, of English passages.

Ours are model-written and model-translated. Belebele's were written and translated by its authors'
annotators. Weights and thresholds were chosen on the tuning parts.
"""

import csv
import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from statistics import mean

from chatapp.accounts import people
from chatapp.knowledge import bases, embedding, finishing, reading, search
from chatapp.knowledge.models import File, Passage
from retrieval.reading import Block, Kind

_HERE = Path(__file__).parent
_PASSAGES = "eng_Latn"
_GIVEN = 3  # passages, as on a slow machine

Questions = Sequence[tuple[str, object]]
"""Each with the label of the passage that answers it, or None if it is on another subject."""


def report_ours(part: str) -> None:
    base = bases.create(people.ensure("benchmark"), "ours")
    files = []
    for path in sorted((_HERE / "documents").iterdir()):
        with path.open("rb") as stream:
            files.append(bases.store(base, path.name, stream).pk)
    finishing.read_and_index(files)
    with (_HERE / "languages.tsv").open(encoding="utf-8") as lines:
        rows = [row for row in csv.DictReader(lines, delimiter="\t") if row["part"] == part]
    for language in list(rows[0])[2:]:
        asked = [(row[language], row["section"] or None) for row in rows]
        _report(language, asked, files, lambda passage: passage.heading.rpartition(" > ")[2])


def report_belebele(folder: Path, part: str, every: int) -> None:
    """All the English passages are searched, with the first question of every other one."""
    english = list(_first_questions(folder / f"{_PASSAGES}.jsonl"))
    file = File.objects.create(
        owner=people.ensure("benchmark"),
        size=0,
        status=File.Status.READING,
        embedder=embedding.embedder.model_name,
    )
    blocks = (
        Block(Kind.PARAGRAPH, row["flores_passage"], page=page) for page, row in enumerate(english)
    )
    reading.keep_passages(file, embedding.chunks(blocks))
    reading.finish(file)
    pages = range(part != "tuning", len(english), 2 * every)
    for path in sorted(folder.glob("*.jsonl")):
        questions = {row["link"]: row["question"] for row in _first_questions(path)}
        asked = [(questions[english[page]["link"]], page) for page in pages]
        _report(path.stem, asked, [file.pk], lambda passage: passage.page)


def _first_questions(path: Path) -> Iterator[dict[str, str]]:
    with path.open(encoding="utf-8") as lines:
        yield from (row for row in map(json.loads, lines) if int(row["question_number"]) == 1)


def _report(
    language: str, asked: Questions, files: Sequence[str], label: Callable[[Passage], object]
) -> None:
    embedding.load_reranker()
    fused, first, shown, silent = [], [], [], []
    for question, right in asked:
        found = search.candidates(question, files, search.RERANKED)
        hits = search.reranked(question, found, seconds=600)
        given = [label(hit.passage) for hit in search.worthwhile(hits)[:_GIVEN]]
        if right is None:
            silent.append(not given)
        else:
            fused.append(label(found[0].passage) == right)
            first.append(label(hits[0].passage) == right)
            shown.append(right in given)
    line = (
        f"{language}, {len(first)} questions: first {mean(first):.0%} "
        f"({mean(fused):.0%} before reranking), given to the model {mean(shown):.0%}"
    )
    if silent:
        line += f"; nothing for {sum(silent)} of {len(silent)} on other subjects"
    print(line, flush=True)
