"""Predicts each level of traffic, then puts it on the engine, and prints the two side by side."""

import argparse
import signal
import sys
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

import psutil
from tokenizers import Tokenizer

from benchmarks.capacity import overheads
from benchmarks.capacity.load import Crowd
from benchmarks.engine import BenchmarkError
from benchmarks.engine.bench import Bench, progress
from benchmarks.engine.workloads import warm_up
from inference.capacity.devices import this_machine
from inference.capacity.estimate import Estimate, Targets
from inference.capacity.queueing import Workload
from inference.hub import model_folder
from inference.models.config import ModelConfig
from inference.models.size import ModelSize
from inference.options import EngineOptions, ModelError

WORKLOAD = Workload(history=256, prompt=64, reply=64, pause=2.0)  # short, to count many messages
TOLERANCE = 0.3
_ROOMY, _CRAMPED = 64 * WORKLOAD.tokens, 4 * WORKLOAD.tokens
_FIGURES = {
    "messages_per_second": "Messages a second",
    "first_token": "First token, s",
    "first_token_p95": "For 95%, s",
    "tokens_per_second": "Tokens a second",
    "whole_reply": "Whole reply, s",
}


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.capacity", description=__doc__)
    add = parser.add_argument
    add("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    add("--quantization", choices=["none", "int8", "int4"], default="int8")
    add("--threads", type=int, default=2)
    add("--seconds", type=float, default=30, help="of each level (default: %(default)s)")
    add("--speed", type=float, default=20, help="the target in tokens a second")
    add("--people", type=int, nargs="+", help="default: 30%%, 70%% and 130%% of the limit")
    add("--cramped", type=int, default=8, help="people on a cache for four; 0 leaves that out")
    add("--overheads", action="store_true", help="measure the estimate's constants instead")
    options = parser.parse_args(argv)
    try:
        folder = model_folder(options.model)
        tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        bench = Bench(options.model, tokenizer, options.quantization, options.threads, rounds=1)
        if options.overheads:
            for name, seconds in overheads.measure(bench, folder).items():
                print(f"{name} = {seconds:.2e}")
            return
        for line in _compare(bench, ModelSize.of(ModelConfig.read(folder)), options):
            print(line, flush=True)
    except (BenchmarkError, ModelError) as error:
        sys.exit(str(error))


def _compare(bench: Bench, size: ModelSize, options: argparse.Namespace) -> Iterator[str]:
    def predict(kv_tokens: int) -> Estimate:
        """From the config and fresh probes alone, as the command does."""
        device = this_machine(options.quantization, options.threads)
        progress(f"Probed: {device.rates}")
        return Estimate(
            size,
            device,
            WORKLOAD,
            Targets(speed=options.speed),
            quantization=options.quantization,
            kv_tokens=kv_tokens,
            max_running=EngineOptions.max_running,
        )

    plan = predict(_ROOMY)
    limit = plan.limit.people
    levels = options.people or sorted({max(round(limit * s), 1) for s in (0.3, 0.7, 1.3)})
    notes = [f"Predicted limit: {limit} people, by {plan.limit.cause}."]
    yield f"| Model | People | KV tokens | Messages | {' | '.join(_FIGURES.values())} | Targets |"
    yield "| --- " * (len(_FIGURES) + 5) + "|"
    runs = [(_ROOMY, levels), *[(_CRAMPED, [options.cramped])] * (options.cramped > 0)]
    for kv_tokens, crowds in runs:
        with bench.start("--kv-tokens", str(kv_tokens), "--spill-mb", "0") as server:
            warm_up(server.client, bench.prompts())
            crowd = Crowd(server.client, bench.prompts(), WORKLOAD)
            for people in crowds:
                estimate = predict(kv_tokens)
                cells = _level(estimate, crowd, people, options.seconds)
                name = f"{Path(bench.model).name}, {bench.quantization}"
                yield f"| {name} | {people} | {kv_tokens:,} | {' | '.join(cells)} |"
            if crowd.tokens_computed >= kv_tokens:
                used = psutil.Process(server.pid).memory_info().rss
                both = beside(estimate.memory.total_bytes / 1e6, used / 1e6)
                notes.append(f"Memory with {kv_tokens:,} KV tokens full, MB: {both}.")
    yield "\n".join(["", "Predicted / measured. Bold is off by more than 30%.", *notes])


def _level(estimate: Estimate, crowd: Crowd, people: int, seconds: float) -> list[str]:
    fleet = estimate.fleet(people, devices=1)
    if fleet.each is None:
        raise BenchmarkError(f"{people} people would overflow the engine's queue.")
    predicted, measured = asdict(fleet.each), crowd.measure(people, seconds)
    progress(f"{people} people: {measured}")
    met = (
        measured["first_token_p95"] <= estimate.targets.first_token
        and measured["tokens_per_second"] >= estimate.targets.speed
    )
    verdicts = " / ".join("met" if each else "missed" for each in (fleet.meets_targets, met))
    figures = [beside(predicted[name], measured[name]) for name in _FIGURES]
    return [str(measured["messages"]), *figures, verdicts]


def beside(predicted: float, measured: float) -> str:
    error = predicted / measured - 1
    digits = 0 if measured >= 10 else 2
    text = f"{predicted:.{digits}f} / {measured:.{digits}f} ({error:+.0%})"
    return text if abs(error) <= TOLERANCE else f"**{text}**"


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the engine ends with us
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
