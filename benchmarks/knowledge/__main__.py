"""Measures search. The figures are in docs/results.md."""

import argparse
import os
import tempfile
from pathlib import Path

from chatapp.ops.startup import start_django


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.knowledge", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    ranking = commands.add_parser("ranking", help="nDCG@10 on a data set in BEIR's layout")
    latency = commands.add_parser("latency", help="the time of a search, before reranking")
    for command in (ranking, latency):
        command.add_argument("data", type=Path, help="holds corpus.jsonl.gz, queries and qrels")
        command.add_argument("--keep", type=Path, help="a data folder, for a later run to reuse")
    ranking.add_argument("--rerank", action="store_true", help="with the cross-encoder as well")
    latency.add_argument("--chunks", type=int, nargs="+", default=[10_000, 100_000])
    options = parser.parse_args()

    with tempfile.TemporaryDirectory(prefix="hearth-knowledge-") as scratch:
        os.environ["HEARTH_DATA"] = str(options.keep or scratch)
        start_django()
        _run(options)


def _run(options: argparse.Namespace) -> None:
    from benchmarks.knowledge import corpus, search
    from chatapp.ops import schema

    schema.migrate()
    base = corpus.indexed(options.data)
    if options.command == "ranking":
        search.report_ranking(base, options.data, rerank=options.rerank)
    else:
        search.report_latency(base, options.data, options.chunks)


if __name__ == "__main__":
    main()
