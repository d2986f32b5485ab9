"""Perplexity on the very chunks and positions that llama-perplexity scores.

The text is the start of WikiText-2's raw test set. Each side's rise is over its own unquantized
weights: float32 and F16. Both sides keep the 360M's output head at eight bits.
"""

import math
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

from benchmarks.engine import BenchmarkError
from benchmarks.engine.bench import Bench
from benchmarks.engine.peers import GGUF_TYPES, LlamaCpp, Peer
from benchmarks.engine.results import Result

CHUNK = 512
FIRST_SCORED = CHUNK // 2 + 1  # the first half of a chunk is only context


def measure(bench: Bench, path: Path, most_chunks: int, peer: Peer | None) -> Iterator[Result]:
    llama = peer if isinstance(peer, LlamaCpp) else None
    lead, tokens = tokenize(bench, path.read_bytes().decode().removesuffix("\n"), llama)
    count = min(len(tokens) // CHUNK, most_chunks)
    if count < 2:
        raise BenchmarkError(f"{path} has {len(tokens)} tokens; perplexity needs {2 * CHUNK}.")
    # Where a model wants a BOS token, it takes the place of each chunk's first.
    chunks = [lead + tokens[n * CHUNK + len(lead) : (n + 1) * CHUNK] for n in range(count)]

    scores: list[float] = []
    with bench.start() as server:
        for chunk in chunks:
            request = {"prompt": chunk, "echo": True, "logprobs": 0, "max_tokens": 0}
            (choice,) = server.client.call("/v1/completions", request)["choices"]
            scores += choice["logprobs"]["token_logprobs"][FIRST_SCORED:]
    if len(scores) != count * (CHUNK - FIRST_SCORED):
        raise BenchmarkError("The engine did not score every token of the prompts.")

    samples, notes = {"hearth": [math.exp(-fmean(scores))]}, {}
    if llama:
        samples["peer"] = [peer_perplexity(llama, path, count, bench.threads)]
        notes["peer"] = f"llama.cpp {GGUF_TYPES[bench.quantization]}"
    yield bench.result("perplexity", f"{len(scores):,} tokens", samples, **notes)


def tokenize(bench: Bench, text: str, llama: LlamaCpp | None) -> tuple[list[int], list[int]]:
    """What the tokenizer puts before any text, and the text's tokens, checked with the peer's."""
    tokens = bench.tokenizer.encode(text).ids
    if llama:
        with llama.start("-c 512 --no-warmup", bench) as server:
            request = {"content": text, "add_special": True, "parse_special": False}
            if server.client.call("/tokenize", request)["tokens"] != tokens:
                raise BenchmarkError(f"{llama.gguf} and {bench.model} split the text differently.")
    return bench.tokenizer.encode("").ids, tokens


def peer_perplexity(llama: LlamaCpp, path: Path, chunks: int, threads: int) -> float:
    program = llama.program.with_name("llama-perplexity")
    flags = f"-c {CHUNK} -b {CHUNK} --chunks {chunks} -t {threads} --no-escape".split()
    done = subprocess.run(
        [program, "-m", llama.gguf, "-f", path, *flags], capture_output=True, text=True, check=False
    )
    estimate = re.search(r"Final estimate: PPL = ([\d.]+)", done.stdout + done.stderr)
    if not estimate:
        raise BenchmarkError(f"{program} gave no estimate:\n{done.stderr[-2000:]}")
    return float(estimate[1])
