"""A data set in BEIR's layout, as a knowledge base with a file for each document."""

import csv
import gzip
import json
from collections import defaultdict
from pathlib import Path

from django.db import transaction
from tqdm import tqdm

from chatapp.accounts import people
from chatapp.knowledge import reading
from chatapp.knowledge.embedding import chunks, embedder
from chatapp.knowledge.models import Entry, File, KnowledgeBase, Passage
from retrieval.reading import Block, Kind


def questions(data: Path) -> dict[str, set[str]]:
    """Each judged question, with the names of the documents that answer it."""
    with (data / "queries.jsonl").open() as lines:
        texts = {row["_id"]: row["text"] for row in map(json.loads, lines)}
    relevant = defaultdict(set)
    with (data / "qrels-test.tsv").open() as lines:
        for row in csv.DictReader(lines, delimiter="\t"):
            if int(row["score"]):
                relevant[texts[row["query-id"]]].add(row["corpus-id"])
    return relevant


def indexed(data: Path) -> KnowledgeBase:
    """Each document is a heading and a paragraph, and takes the way of any file from there on."""
    user = people.ensure("benchmark")
    base, _ = KnowledgeBase.objects.get_or_create(owner=user, name="corpus")
    done = set(base.entries.values_list("file__name", flat=True))
    with gzip.open(data / "corpus.jsonl.gz", "rt") as lines:
        rows = [row for row in map(json.loads, lines) if row["_id"] not in done]
    for row in tqdm(rows, "Embedding", disable=None):
        title = row["title"]
        blocks = [
            Block(Kind.HEADING, title, heading=title),
            Block(Kind.PARAGRAPH, row["text"], heading=title),
        ]
        with transaction.atomic():
            file = File.objects.create(
                owner=user,
                name=row["_id"],
                size=len(row["text"]),
                status=File.Status.READING,
                embedder=embedder.model_name,
            )
            reading.keep_passages(file, chunks(blocks))
            reading.finish(file)
            Entry.objects.create(base=base, file=file)
    return base


@transaction.atomic
def repeated(corpus: KnowledgeBase, base: KnowledgeBase, passages: int, per_file: int) -> None:
    """Fill `base` up to that many passages with copies of the corpus's, vectors included."""
    originals = list(Passage.objects.filter(file__entries__base=corpus).order_by("pk"))
    for start in range(base.entries.count() * per_file, passages, per_file):
        file = File.objects.create(
            owner=base.owner,
            name=f"copy {start}",
            size=0,
            status=File.Status.READY,
            embedder=embedder.model_name,
        )
        Entry.objects.create(base=base, file=file)
        rows = (originals[(start + number) % len(originals)] for number in range(per_file))
        Passage.objects.bulk_create(
            Passage(
                file=file, number=number, heading=p.heading, text=p.text, digest=0, vector=p.vector
            )
            for number, p in enumerate(rows)
        )
