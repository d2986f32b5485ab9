"""python -m benchmarks.answer_cache [PARAPHRASES] --url ENGINE [--drafts 20] [--speed]"""

import argparse
import statistics
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from benchmarks.answer_cache import drafts, hits, pairs, speed
from benchmarks.answer_cache.pairs import Pair
from benchmarks.engine import BenchmarkError
from benchmarks.engine.client import Client
from benchmarks.history.app import running
from chatapp.judge.questions import easy, fleeting, same_question
from inference.client import EngineError

_HIT_MS = 150
_TEMPERATURES = (0.6, 0.0)


def main() -> None:
    parser = _parser()
    arguments = parser.parse_args()
    if (arguments.drafts or arguments.messages) and not arguments.url:
        parser.error("--drafts and --messages need an engine's --url")
    sets = {"Near misses": pairs.near_misses(), "Rewordings": pairs.rewordings()}
    try:
        if arguments.paraphrases:
            sets["Paraphrases"] = pairs.paraphrases(arguments.paraphrases)
    except (OSError, ValueError, KeyError, TypeError) as error:
        parser.error(f"{arguments.paraphrases} is no list of origin and similar: {error!r}")
    if arguments.scores:
        arguments.scores.mkdir(parents=True, exist_ok=True)

    try:
        if arguments.drafts:
            _report_drafts(Client(arguments.url.removesuffix("/v1")), sets, arguments)
        elif arguments.messages:
            _report_messages(hits.Judge(arguments.url, arguments.scores))
        elif arguments.speed:
            _report_speed(arguments.model, sets["Rewordings"])
        else:
            _report_hits(sets, arguments)
    except (BenchmarkError, EngineError) as error:
        sys.exit(str(error))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.answer_cache")
    add = parser.add_argument
    add("paraphrases", type=Path, nargs="?", help="GPTCache's mock_data.json")
    add("--url", help="the engine that judges; without one, no judge is trusted")
    add("--scores", type=Path, help="a folder that keeps this model's verdicts between runs")
    add("--tuning", action="store_true", help="only the tuning parts, and list the mistakes")
    add("--drafts", type=int, metavar="PAIRS", help="instead, what drafts save on so many of a set")
    add("--max-tokens", type=int, default=128, help="of each reply, for --drafts")
    add("--messages", action="store_true", help="instead, the judge on chance, dates and routing")
    add("--speed", action="store_true", help="instead, time hits in a whole Hearth")
    add("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="for --speed")
    return parser


def _report_hits(sets: Mapping[str, Sequence[Pair]], arguments: argparse.Namespace) -> None:
    judge = hits.Judge(arguments.url, arguments.scores) if arguments.url else None
    if judge:
        fit, count = judge.check(same_question.QUESTION), len(same_question.QUESTION.examples)
        print(
            f"The judge is {'' if fit.passed else 'not '}trusted: {fit.right} of {count} right.\n"
        )
    embed = hits.embedding_once([pair for members in sets.values() for pair in members])
    print("| Set | Pairs | Stopped by structure | By similarity | By the judge | Hits | Drafts |")
    print("| --- " * 7 + "|")
    wrong = 0
    for name, members in sets.items():
        for held_out in (False,) if arguments.tuning else (False, True):
            found = hits.outcomes([p for p in members if p.held_out == held_out], embed, judge)
            stopped = Counter(each.stopped_by for each in found)
            drafted = sum(each.has_draft for each in found if each.stopped_by)
            stages = (stopped["structure"], stopped["similarity"], stopped["judge"], stopped[None])
            title = f"{name}, {'held out' if held_out else 'tuning'}"
            print("|", " | ".join(map(str, (title, len(found), *stages, drafted))), "|", flush=True)
            is_near_miss = name == "Near misses"
            wrong += stopped[None] * is_near_miss
            for each in found if arguments.tuning else ():
                if each.stopped_by == (None if is_near_miss else "judge"):
                    print(f"{each.pair.known} | {each.pair.asked}", file=sys.stderr)
    if wrong:
        sys.exit(f"Off target: {wrong} near misses got the other question's answer.")


def _report_drafts(
    engine: Client, sets: Mapping[str, Sequence[Pair]], arguments: argparse.Namespace
) -> None:
    print("| Set | Temperature | Tokens | Accepted drafts | Steps | Time |")
    print("| --- " * 6 + "|")
    for name, members in sets.items():
        spread = members[:: max(len(members) // arguments.drafts, 1)][: arguments.drafts]
        for temperature in _TEMPERATURES:
            saving = drafts.measure(engine, spread, arguments.max_tokens, temperature)
            plain, drafted = saving.plain, saving.drafted
            print(
                f"| {name} | {temperature} | {plain.tokens} "
                f"| {drafted.accepted} against {plain.accepted} "
                f"| {drafted.steps} against {plain.steps} "
                f"| {drafted.seconds / plain.seconds:.2f} |",
                flush=True,
            )


def _report_messages(judge: hits.Judge) -> None:
    for question in (fleeting.QUESTION, easy.QUESTION):
        print(f"{question.purpose}: {judge.check(question)}")
        for yes in (True, False):
            texts = pairs.messages(question.name, yes=yes)
            verdicts = judge.decide(question, [{"message": text} for text in texts])
            print(f"  Of {len(texts)} that are {yes}, it says so of {verdicts.count(yes)}.")


def _report_speed(model: str, members: Sequence[Pair]) -> None:
    with running(model, 2048) as app:
        times = speed.time_hits(app, [pair.known for pair in members])
    print(f"{len(times)} hits: median {statistics.median(times):.0f} ms, most {max(times):.0f} ms")
    if max(times) >= _HIT_MS:
        sys.exit(f"Off target: a hit should take under {_HIT_MS} ms.")


if __name__ == "__main__":
    main()
