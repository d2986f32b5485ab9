"""Trains the built-in moderation head. `sources` says where the data comes from."""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np
import torch

from benchmarks.moderation import sources
from benchmarks.moderation.embeddings import CachedEmbedder
from benchmarks.moderation.fitting import Table, cross_validate, fit
from safety.head import EMBEDDING_MODEL, WEIGHTS


def add_data_arguments(parser: argparse.ArgumentParser) -> None:
    for name, meaning in {
        "--openai": "rows of OpenAI's moderation set (.jsonl or .jsonl.gz)",
        "--not-inject": "NotInject_one.json",
        "--public": "a folder with a checkout of each other source",
        "--cache": "a file that keeps the embeddings between runs",
    }.items():
        parser.add_argument(name, type=Path, required=True, help=meaning)
    parser.add_argument(
        "--examples", type=Path, nargs="*", default=[], help="more, in the form of examples.txt"
    )


def read_examples(arguments: argparse.Namespace) -> list[sources.Example]:
    paths = [sources.EXAMPLES, *arguments.examples]
    return [
        *sources.openai(arguments.openai),
        *sources.not_inject(arguments.not_inject),
        *sources.public(arguments.public),
        *(example for path in paths for example in sources.written(path)),
    ]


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
    table = Table.of(examples, embed, sources.lexicon(arguments.public))
    _, calibration = cross_validate(table)
    calibration.apply(fit(table, np.arange(len(examples)))).save(arguments.output)
    print(f"Wrote {arguments.output}")


if __name__ == "__main__":
    main()
