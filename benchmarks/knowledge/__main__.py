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
    languages = commands.add_parser("languages", help="other languages' questions of English text")
    languages.add_argument("--belebele", type=Path, help="holds eng_Latn.jsonl and those to ask")
    languages.add_argument("--every", type=int, default=1, help="ask only every nth of Belebele's")
    languages.add_argument("--part", choices=["tuning", "held out"], default="held out")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory(prefix="hearth-knowledge-") as scratch:
        os.environ["HEARTH_DATA"] = str(vars(options).get("keep") or scratch)
        start_django()
        _run(options)


def _run(options: argparse.Namespace) -> None:
    from benchmarks.knowledge import corpus, languages, search
    from chatapp.ops import schema

    schema.migrate()
    if options.command == "ranking":
        search.report_ranking(corpus.indexed(options.data), options.data, rerank=options.rerank)
    elif options.command == "latency":
        search.report_latency(corpus.indexed(options.data), options.data, options.chunks)
    elif options.belebele:
        languages.report_belebele(options.belebele, options.part, options.every)
    else:
        languages.report_ours(options.part)


if __name__ == "__main__":
    main()
