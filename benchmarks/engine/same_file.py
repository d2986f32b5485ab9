"""Perplexity beside llama.cpp's, with both reading the same GGUF files.

Both must split the text into the same tokens. Exits with 1 if a file differs by more than 1%.
"""

import argparse
import sys

from tokenizers import Tokenizer

from benchmarks.engine import BenchmarkError, perplexity
from benchmarks.engine.arguments import existing, positive
from benchmarks.engine.bench import Bench
from benchmarks.engine.peers import LlamaCpp
from benchmarks.engine.tables import table
from inference.hub import model_folder
from inference.options import ModelError

TOLERANCE = 0.01


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.engine.same_file", description=__doc__)
    add = parser.add_argument
    add("files", nargs="+", type=existing, metavar="GGUF")
    add("--llama-server", type=existing, required=True, help="with llama-perplexity beside it")
    add("--text", type=existing, required=True)
    add("--chunks", type=positive, default=16, help="the most chunks of 512 tokens to score: 16")
    add("--threads", type=positive, default=2, help="default: 2")
    options = parser.parse_args(argv)

    rows, differences = [], []
    for file in options.files:
        tokenizer = Tokenizer.from_file(str(model_folder(str(file)) / "tokenizer.json"))
        bench = Bench(str(file), tokenizer, "int8", options.threads, rounds=1)
        peer = LlamaCpp(options.llama_server, file, None)
        (result,) = perplexity.measure(bench, options.text, options.chunks, peer)
        ours, theirs = result.median("hearth"), result.median("peer")
        differences.append(ours / theirs - 1)
        figures = {"Hearth": f"{ours:.3f}", "llama.cpp": f"{theirs:.3f}"}
        row = {"File": file.name, "Scored": result.case, **figures}
        rows.append(row | {"Difference": f"{differences[-1]:+.2%}"})
    print(table(rows))
    return int(max(map(abs, differences)) > TOLERANCE)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (BenchmarkError, ModelError) as error:
        sys.exit(str(error))
