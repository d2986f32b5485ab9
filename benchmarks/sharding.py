"""Compares two ranks with one process: their logits, and the weights that each holds.

Logits are read as logprobs, which differ from them by one constant for each position. The
baseline is one process in float32.
"""

import argparse
from pathlib import Path
from statistics import fmean

import httpx
import psutil
from pydantic import BaseModel

from tests.support.engines import EngineProcess

LAYOUTS = {
    "single": [],
    "tensor": ["--tensor-parallel=2"],
    "pipeline": ["--pipeline-parallel=2"],
}
# The prompts share a start, for the prefix cache, and invite repetition, for n-gram speculation.
START = (
    "The ferry leaves the harbour at seven and reaches the island at nine. "
    "The baker opens his shop at six and sells the last loaf by noon. "
    "The lighthouse keeper climbs the stairs at dusk and lights the lamp. Once more: "
)
PROMPTS = [START + end for end in ("The ferry leaves", "The baker opens", "Why do ships need")]
NEW_TOKENS, ALTERNATIVES = 8, 20


class Run(BaseModel):
    backend: str
    texts: list[str]
    logprobs: list[dict[str, float]]  # of the likeliest tokens at each position
    cached_tokens: int
    accepted_tokens: int
    weight_bytes: list[int]  # for each rank
    resident_bytes: list[int]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sharding", description=__doc__)
    parser.add_argument("results", type=Path, help="a folder; runs that it has are not repeated")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-1.7B-Instruct")
    parser.add_argument("--quantization", choices=["none", "int8", "int4"], default="none")
    parser.add_argument("--layouts", nargs="+", choices=LAYOUTS, default=list(LAYOUTS))
    flags = parser.parse_args()

    def run(layout: str, quantization: str) -> Run:
        path = flags.results / f"{Path(flags.model).name}-{layout}-{quantization}.json"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(measure(flags.model, layout, quantization).model_dump_json())
        return Run.model_validate_json(path.read_text())

    baseline, single = run("single", "none"), run("single", flags.quantization)
    for layout in flags.layouts:
        report(layout, run(layout, flags.quantization), baseline, single)


def measure(model: str, layout: str, quantization: str) -> Run:
    flags = [f"--quantization={quantization}", "--speculation=ngram", "--kv-tokens=512"]
    request = {"model": "default", "prompt": PROMPTS, "max_tokens": NEW_TOKENS, "temperature": 0}
    with EngineProcess(*LAYOUTS[layout], *flags, "--threads=1", model=model) as engine:
        response = httpx.post(
            f"{engine.url}/v1/completions",
            json=request | {"logprobs": ALTERNATIVES, "ignore_eos": True},
            timeout=600,
            trust_env=False,
        )
        answer, stats = response.raise_for_status().json(), engine.stats()
        process = psutil.Process(engine.process.pid)
        ranks = sorted(process.children(), key=lambda rank: rank.environ()["RANK"]) or [process]
        return Run(
            backend=stats["backend"],
            texts=[choice["text"] for choice in answer["choices"]],
            logprobs=[
                top for each in answer["choices"] for top in each["logprobs"]["top_logprobs"]
            ],
            cached_tokens=answer["usage"]["prompt_tokens_details"]["cached_tokens"],
            accepted_tokens=stats["accepted_tokens"],
            weight_bytes=[rank["weight_bytes"] for rank in stats["ranks"] or [stats]],
            resident_bytes=[rank.memory_info().rss for rank in ranks],
        )


def report(layout: str, run: Run, baseline: Run, single: Run) -> None:
    """Only replies with the baseline's text have the same inputs at every position."""
    same = [ours == theirs for ours, theirs in zip(run.texts, baseline.texts, strict=True)]
    errors = [
        abs(ours[token] - theirs[token])
        for at, (ours, theirs) in enumerate(zip(run.logprobs, baseline.logprobs, strict=True))
        if same[at // NEW_TOKENS]
        for token in ours.keys() & theirs.keys()
    ]
    print(f"{layout}, on the {run.backend}: {sum(same)} of {len(same)} replies are the baseline's")
    if errors:
        print(f"  {len(errors)} logprobs differ by {fmean(errors):.2g}, at most {max(errors):.2g}")
    print(f"  {run.cached_tokens} tokens came from the cache, {run.accepted_tokens} from drafts")
    for rank, (held, resident) in enumerate(zip(run.weight_bytes, run.resident_bytes, strict=True)):
        print(
            f"  rank {rank}: {held / 1e9:.3f} GB of weights, {held / single.weight_bytes[0]:.1%} "
            f"of one process's; {resident / 1e9:.2f} GB resident"
        )


if __name__ == "__main__":
    main()
