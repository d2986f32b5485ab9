"""python -m benchmarks.tools DATA --model NAME: should this model choose tools by itself?"""

import argparse
import asyncio
import json
import math
import sys
from pathlib import Path

from benchmarks.engine.servers import serving
from benchmarks.tools.cases import Case, is_right, sample
from chatapp.tools import asking
from inference.client import EngineClient
from inference.protocol import ChatRequest, Message, Tool

# Automatic choice helps if it usually makes the right call, and seldom one that nobody wanted.
FEWEST_RIGHT = 0.7
MOST_NEEDLESS = 0.2
_TOKENS = 96
_AT_ONCE = 15

Answers = dict[str, str | None]  # by case and mode: the arguments, or None if it made no call


async def _arguments(client: EngineClient, case: Case, mode: str) -> str | None:
    """The requests are those of a turn, but greedy."""
    messages = [Message(role="user", content=case.question)]
    request = ChatRequest(messages=messages, temperature=0, max_tokens=_TOKENS)
    if mode == "forced":
        request.messages = asking.followed_by(messages, asking.for_arguments(case.function))
        request.response_format = asking.format_of(case.function)
        return (await client.chat(request)).choices[0].message.text
    request.tools = [Tool(function=case.function)]
    calls = (await client.chat(request)).choices[0].message.tool_calls
    return calls[0].function.arguments if calls else None


async def _ask(url: str, wanted: list[tuple[Case, str]], answers: Answers, kept: Path) -> None:
    room = asyncio.Semaphore(_AT_ONCE)

    async def ask(case: Case, mode: str) -> None:
        async with room:
            answers[f"{case.id} {mode}"] = await _arguments(client, case, mode)
        kept.write_text(json.dumps(answers))  # noqa: ASYNC240 - nothing else is timed

    async with EngineClient(url, None) as client:
        await asyncio.gather(*(ask(case, mode) for case, mode in wanted))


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
    parser.add_argument("--threads", default="1")
    parser.add_argument("--keep", type=Path, default=Path("build/tools"), help="to resume from")
    options = parser.parse_args()

    simple, no_call = (sample(options.data, name, options.sample) for name in ("simple", "no-call"))
    options.keep.mkdir(parents=True, exist_ok=True)
    kept = options.keep / f"{Path(options.model).name}.json"
    answers: Answers = json.loads(kept.read_text()) if kept.exists() else {}
    wanted = []
    for needs_one, needs_none in zip(simple, no_call, strict=False):
        wanted += [(needs_one, "auto"), (needs_none, "auto"), (needs_one, "forced")]
    if missing := [(case, mode) for case, mode in wanted if f"{case.id} {mode}" not in answers]:
        engine = [sys.executable, "-m", "inference.server", "--threads", options.threads]
        with serving([*engine, "--model", options.model]) as server:
            asyncio.run(_ask(server.client.url, missing, answers, kept))

    def called(cases: list[Case]) -> list[bool]:
        return [answers[f"{case.id} auto"] is not None for case in cases]

    def right(mode: str) -> list[bool]:
        return [is_right(answers[f"{c.id} {mode}"] or "", c.accepted or {}) for c in simple]

    _report("Calls when it should", called(simple))
    rightly = _report("Makes the right call", right("auto"))
    needlessly = _report("Calls when it should not", called(no_call))
    _report("Right arguments when forced", right("forced"))
    helps = rightly >= FEWEST_RIGHT and needlessly <= MOST_NEEDLESS
    print(f"Automatic choice should be {'on' if helps else 'off'}.")


if __name__ == "__main__":
    main()
