"""Runs the chosen measurements, saving each as it is made, and prints the tables."""

import os
import signal
import sys
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from tokenizers import Tokenizer

from benchmarks.engine import (
    BenchmarkError,
    arguments,
    footprint,
    grammar,
    latency,
    perplexity,
    results,
    speculation,
    speed,
    tables,
)
from benchmarks.engine.bench import Bench, progress
from benchmarks.engine.client import Client
from benchmarks.engine.peers import LlamaCpp, Peer, RunningPeer
from benchmarks.engine.results import Result
from benchmarks.engine.workloads import WORKLOADS

SIMPLE_FIGURES = {
    "pause": latency.pause,
    "reopen": latency.reopen,
    "grammar": grammar.measure,
}


def main(argv: list[str] | None = None) -> None:
    options = arguments.parse(argv)
    machine = results.describe_machine(options.threads)
    measured = []
    try:
        for result in measure(options):
            measured.append(result)
            values = (f"{name} {result.median(name):.4g}" for name in result.samples)
            progress(f"{' '.join(result.key).strip()}: {', '.join(values)}")
            if options.json:
                results.add(options.json, result, machine)
    except BenchmarkError as error:
        sys.exit(str(error))
    finally:
        if measured:
            print(tables.render(machine, measured))


def measure(options: Namespace) -> Iterator[Result]:
    file = Path(options.model, "tokenizer.json")
    tokenizer = (
        Tokenizer.from_file(str(file))
        if file.exists()
        else Tokenizer.from_pretrained(options.model)
    )
    plain = Bench(options.model, tokenizer, "none", options.threads, options.rounds)
    for quantization in options.quantization:
        bench = replace(plain, quantization=quantization)
        if workloads := [name for name in WORKLOADS if name in options.only]:
            yield from speed.measure(bench, workloads, peer_for(quantization, options))
        for name, figure in SIMPLE_FIGURES.items():
            if name in options.only:
                yield from figure(bench)
        if "footprint" in options.only:
            yield from footprint.measure(bench, options.cache)
        if "speculation" in options.only:
            cases = speculation.own_cases(bench, options.streams)
            yield from speculation.measure(bench, cases, options.draft_model)
        if "mt-bench" in options.only:
            cases = speculation.mt_bench_cases(options.mt_bench, options.streams)
            yield from speculation.measure(bench, cases, options.draft_model)
    if "perplexity" in options.only:
        for quantization in options.scored:
            bench, peer = replace(plain, quantization=quantization), peer_for(quantization, options)
            yield from perplexity.measure(bench, options.text, options.chunks, peer)


def peer_for(quantization: str, options: Namespace) -> Peer | None:
    if options.peer_url:
        client = Client(options.peer_url, key=os.environ.get("PEER_KEY", ""))
        model = options.peer_model or client.call("/v1/models")["data"][0]["id"]
        return RunningPeer(replace(client, model=model))
    if quantization in options.ggufs:
        return LlamaCpp(options.llama_server, options.ggufs[quantization], options.flags)
    return None


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers end with us
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
