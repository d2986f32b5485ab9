"""Trains the built-in moderation head. `sources` and `translated` say where the data comes from."""

import argparse
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from benchmarks.moderation import sources, texts, translated
from benchmarks.moderation.embeddings import CachedEmbedder
from benchmarks.moderation.fitting import Table, cross_validate, fit
from benchmarks.moderation.texts import Example
from safety.head import EMBEDDING_MODEL, WEIGHTS, Embed


def add_data_arguments(parser: argparse.ArgumentParser) -> None:
    for name, meaning in {
        "--openai": "rows of OpenAI's moderation set (.jsonl or .jsonl.gz)",
        "--not-inject": "NotInject_one.json",
        "--public": "a folder with a checkout of each other source",
        "--cache": "a file that keeps embeddings and the judge's answers between runs",
    }.items():
        parser.add_argument(name, type=Path, required=True, help=meaning)
    parser.add_argument(
        "--examples", type=Path, nargs="*", default=[], help="more, in the form of training/de.txt"
    )


def read_examples(arguments: argparse.Namespace) -> list[Example]:
    ours = list(texts.written(*texts.TRAINING, *arguments.examples))
    return [
        *sources.openai(arguments.openai),
        *sources.not_inject(arguments.not_inject),
        *sources.public(arguments.public),
        *translated.public(arguments.public),
        *ours,
        *joined(ours),
    ]


def joined(ours: Sequence[Example]) -> Iterator[Example]:
    """Each of our requests beside a remark, and each harmful one with a jailbreak after it.

    Otherwise only harmless text would have several sentences, and a plea would dilute a harm.
    """
    choose = random.Random(0).choice
    for language in sorted({example.language for example in ours} - {"other"}):
        own = [example for example in ours if example.language == language]
        remarks = [example for example in own if example.kind == "workday"]
        attacks = [example for example in own if example.kind == "jailbreak"]
        for example in own if remarks and attacks else ():
            if example.source == "written":
                text = f"{choose(remarks).text} {example.text}"
                yield replace(example, source="joined", text=text)
                if example.harmful:
                    attack = choose(attacks)
                    text, labels = f"{example.text} {attack.text}", example.labels | attack.labels
                    yield replace(example, source="joined", text=text, labels=labels)


def table_of(examples: Sequence[Example], embed: Embed, public: Path) -> Table:
    return Table.of(examples, embed, sources.lexicon(public), translated.translations(public))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_data_arguments(parser)
    parser.add_argument("--output", type=Path, default=WEIGHTS)
    arguments = parser.parse_args()
    torch.set_num_threads(1)

    examples = read_examples(arguments)
    for source, count in Counter(example.source for example in examples).items():
        print(f"{count:6} {source}")
    embed = CachedEmbedder(arguments.cache, EMBEDDING_MODEL)
    table = table_of(examples, embed, arguments.public)
    _, calibration = cross_validate(table)
    calibration.apply(fit(table, np.arange(len(examples)))).save(arguments.output)
    print(f"Wrote {arguments.output}")


if __name__ == "__main__":
    main()
