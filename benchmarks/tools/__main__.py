"""python -m benchmarks.tools DATA --model NAME: should this model choose tools by itself?"""

import argparse
import asyncio
import json
import math
import os
import sys
from pathlib import Path

from benchmarks.engine.servers import serving
from benchmarks.tools.cases import sample
from chatapp.tools import asking, measure
from chatapp.tools.measure import Case, is_right
from inference.client import EngineClient
from inference.protocol import NO_THINKING, ChatRequest, Message

Answers = dict[str, str | None]  # by case and mode: the arguments, or None if it made no call


async def _arguments(client: EngineClient, model: str, case: Case, mode: str) -> str | None:
    if mode == "auto":
        return await measure.call_for(client, case, model=model)
    question = Message(role="user", content=case.question)
    request = ChatRequest(
        model=model,
        messages=asking.followed_by([question], asking.for_arguments(case.function)),
        response_format=asking.format_of(case.function),
        temperature=0,
        max_tokens=measure.TOKENS,
        chat_template_kwargs=NO_THINKING,
    )
    return (await client.chat(request)).text


async def _ask(
    url: str, wanted: list[tuple[Case, str]], answers: Answers, options: argparse.Namespace
) -> None:
    room = asyncio.Semaphore(options.at_once)
    model = options.model if options.url else "default"

    async def ask(case: Case, mode: str) -> None:
        async with room:
            answers[f"{case.id} {mode}"] = await _arguments(client, model, case, mode)
        _kept(options).write_text(json.dumps(answers))

    async with EngineClient(url, os.environ.get("HEARTH_ENGINE_KEY")) as client:
        await asyncio.gather(*(ask(case, mode) for case, mode in wanted))


def _kept(options: argparse.Namespace) -> Path:
    return Path(options.keep, f"{Path(options.model).name}.json")


def _report(label: str, hits: list[bool]) -> float:
    """Prints the share with its 95% Wilson interval."""
    size, share, z = len(hits), sum(hits) / len(hits), 1.96
    middle = (sum(hits) + z * z / 2) / (size + z * z)
    reach = z * math.sqrt(size * share * (1 - share) + z * z / 4) / (size + z * z)
    print(
        f"{label}: {sum(hits)} of {size}, {share:.0%} ({middle - reach:.0%}–{middle + reach:.0%})"
    )
    return share


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="simple.jsonl, simple-answers.jsonl, no-call.jsonl")
    parser.add_argument("--model", required=True)
    parser.add_argument("--sample", type=int, default=30, help="cases of each kind")
    parser.add_argument("--url", help="of a running engine's /v1; default: start one")
    parser.add_argument("--at-once", type=int, default=15)
    parser.add_argument("--skip-forced", action="store_true", help="only what decides the default")
    parser.add_argument("--threads", default="1")
    parser.add_argument("--keep", type=Path, default=Path("build/tools"), help="to resume from")
    options = parser.parse_args()

    simple, no_call = (sample(options.data, name, options.sample) for name in ("simple", "no-call"))
    options.keep.mkdir(parents=True, exist_ok=True)
    kept = _kept(options)
    answers: Answers = json.loads(kept.read_text()) if kept.exists() else {}
    wanted = []
    for needs_one, needs_none in zip(simple, no_call, strict=False):
        wanted += [(needs_one, "auto"), (needs_none, "auto")]
        wanted += [] if options.skip_forced else [(needs_one, "forced")]
    missing = [(case, mode) for case, mode in wanted if f"{case.id} {mode}" not in answers]
    if missing and options.url:
        asyncio.run(_ask(options.url, missing, answers, options))
    elif missing:
        engine = [sys.executable, "-m", "inference.server", "--threads", options.threads]
        with serving([*engine, "--model", options.model]) as server:
            asyncio.run(_ask(server.client.url, missing, answers, options))

    def called(cases: list[Case]) -> list[bool]:
        return [answers[f"{case.id} auto"] is not None for case in cases]

    def right(mode: str) -> list[bool]:
        return [is_right(answers[f"{c.id} {mode}"] or "", c.accepted or {}) for c in simple]

    _report("Calls when it should", called(simple))
    rightly = _report("Makes the right call", right("auto"))
    needlessly = _report("Calls when it should not", called(no_call))
    if not options.skip_forced:
        _report("Right arguments when forced", right("forced"))
    helps = measure.passes(rightly, needlessly)
    print(f"Automatic choice should be {'on' if helps else 'off'}.")


if __name__ == "__main__":
    main()
