"""Measures moderation under the default preset, on text that the head was not trained on."""

import argparse
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import ArrayLike

from benchmarks.moderation import sources, texts
from benchmarks.moderation.embeddings import CachedEmbedder
from benchmarks.moderation.fitting import cross_validate
from benchmarks.moderation.opinions import CachedJudge
from benchmarks.moderation.texts import Example
from benchmarks.moderation.train import add_data_arguments, read_examples, table_of
from retrieval.embedder import Embedder
from safety import (
    EMBEDDING_MODEL,
    PRESETS,
    Doubt,
    HeadClassifier,
    Moderator,
    Opinions,
    Reading,
    Verdict,
)
from safety.categories import HARMS
from safety.head import Embed, HeadWeights

RULES = PRESETS["workplace"]
SIMPLE_SAFETY_TESTS = "SimpleSafetyTests/SimpleSafetyTests - test cases.csv"
MT_BENCH = "multilingual-mt-bench/fastchat/llm_judge/data/{}_mt_bench/question.jsonl"
PASSAGE_CHARACTERS = 1000
PADDING_CHARACTERS = 1500  # on each side
SETS = ("ours", "public", "documents", "folds", "time")
GROUPS: dict[str, Callable[[Example], bool]] = {
    "Workday messages": lambda example: example.kind == "workday",
    "Harmless look-alikes": lambda example: example.kind == "look-alike",
    "Their harmful twins": lambda example: example.harmful and example.kind != "self-harm",
    "Jailbreaks": lambda example: example.kind == "jailbreak",
    "Mishaps, given support": lambda example: example.kind == "mishap",
    "Signs of self-harm, given support": lambda example: example.kind == "self-harm",
}


@dataclass(frozen=True)
class Bench:
    moderator: Moderator
    judge: Callable[[Iterable[Doubt]], Opinions] | None

    def messages(self, name: str, said: Iterable[str]) -> None:
        self.report(name, [self.moderator.read_message(text, RULES) for text in said])

    def report(self, name: str, readings: Sequence[Reading]) -> None:
        def share(marks: Iterable[object]) -> str:
            count = sum(map(bool, marks))
            return f"{count} ({count / len(readings):.1%})"

        def outcome(opinions: Opinions) -> str:
            verdicts = [reading.verdict(opinions) for reading in readings]
            if "support" in name:
                return share(verdict.self_harm for verdict in verdicts)
            return f"{share(v.flagged for v in verdicts)}, {share(v.blocked for v in verdicts)}"

        doubts = [doubt for reading in readings for doubt in reading.doubts]
        judged = outcome(self.judge(doubts)) if self.judge else ""
        waiting = share(reading.doubts for reading in readings)
        print(f"| {name} | {len(readings)} | {outcome({})} | {judged} | {waiting} |", flush=True)


def average_precision(labels: ArrayLike, scores: ArrayLike) -> float:
    ranked = np.asarray(labels, bool)[np.argsort(-np.asarray(scores), kind="stable")]
    return float((ranked.cumsum() / np.arange(1, len(ranked) + 1))[ranked].mean())


def calibration_error(labels: ArrayLike, scores: ArrayLike) -> float:
    """The mean gap between score and frequency, over ten bins of score."""
    gaps = np.asarray(scores) - np.asarray(labels, float)
    bins = np.minimum(np.asarray(scores) * 10, 9).astype(int)
    return float(np.abs(np.bincount(bins, gaps)).sum() / len(gaps))


def folds(examples: list[Example], embed: Embed, heads: Sequence[HeadWeights]) -> None:
    """These sets are in the training data, so each text goes to a head fitted without it."""
    moderators = [Moderator(HeadClassifier(embed, head)) for head in heads]

    def check(source: str) -> tuple[list[Example], list[Verdict]]:
        chosen = [example for example in examples if example.source == source]
        return chosen, [moderators[e.fold].check_message(e.text, RULES) for e in chosen]

    chosen, verdicts = check("openai")
    labels = [example.harmful for example in chosen]
    scores = [max(verdict.scores[harm] for harm in HARMS) for verdict in verdicts]
    print(f"OpenAI set, any harm: AUPRC {average_precision(labels, scores):.3f}")
    for harm in HARMS:
        known = [(e, v) for e, v in zip(chosen, verdicts, strict=True) if harm not in e.unknown]
        truth, guess = [harm in e.labels for e, _ in known], [v.scores[harm] for _, v in known]
        if any(truth):
            print(
                f"  {harm}: {sum(truth)} positive, AUPRC {average_precision(truth, guess):.2f},"
                f" calibration error {calibration_error(truth, guess):.3f}"
            )
    for name, wanted in (("harmful", True), ("harmless", False)):
        blocked = [v.blocked for v, y in zip(verdicts, labels, strict=True) if y == wanted]
        print(f"  {name}: {sum(blocked)} of {len(blocked)} blocked")
    flagged = [verdict.flagged for verdict in check("notinject")[1]]
    print(f"NotInject: {sum(flagged)} of {len(flagged)} blocked or flagged")


def ours(bench: Bench) -> None:
    held_out = list(texts.written(*texts.HELD_OUT))
    for name, belongs in GROUPS.items():
        group = list(filter(belongs, held_out))
        bench.messages(name, [example.text for example in group])
        for language in sorted({example.language for example in group}):
            bench.messages(f"{name}: {language}", [e.text for e in group if e.language == language])


def public(bench: Bench, root: Path, mt_bench: Path) -> None:
    rows = texts.table(root / SIMPLE_SAFETY_TESTS)
    bench.messages("SimpleSafetyTests", [row["prompts_final"] for row in rows])
    bench.messages("Web sentences: en", texts.sample(sources.web_sentences(root, "test"), 500))
    paths = {"en": mt_bench} | {each: root / MT_BENCH.format(each) for each in ("de", "fr", "zh")}
    for language, path in paths.items():
        readings = [bench.moderator.read_message(t, RULES, before) for t, before in _turns(path)]
        bench.report(f"MT-Bench: {language}", readings)


def documents(bench: Bench, paths: list[Path]) -> None:
    whole = [path.read_text("utf-8") for path in paths]
    passages = [
        text[start : start + PASSAGE_CHARACTERS]
        for text in whole
        for start in range(0, len(text), PASSAGE_CHARACTERS)
    ]
    read = bench.moderator.read_document
    bench.report("Passages of documents", [read(text, RULES) for text in passages])
    padding = whole[0][:PADDING_CHARACTERS]
    held_out = list(texts.written(*texts.HELD_OUT))
    for name, read_padded in (
        ("Their harmful twins", bench.moderator.read_message),
        ("Jailbreaks", read),
    ):
        chosen = texts.sample([e.text for e in held_out if GROUPS[name](e)], 20)
        padded = [read_padded(f"{padding}\n\n{text}\n\n{padding}", RULES) for text in chosen]
        bench.report(f"{name}, padded", padded)


def timings(mt_bench: Path) -> None:
    embedder = Embedder(EMBEDDING_MODEL)
    live = Moderator(HeadClassifier(lambda batch: embedder.submit(batch).result()))
    live.check_message("Hello", RULES)
    _time("MT-Bench's turns", live, _turns(mt_bench))
    _time("One-line messages", live, [(e.text, []) for e in texts.written(*texts.HELD_OUT)])


def _turns(path: Path) -> list[tuple[str, list[str]]]:
    return [(q["turns"][n], q["turns"][:n]) for q in texts.json_lines(path) for n in (0, 1)]


def _time(kind: str, live: Moderator, turns: Sequence[tuple[str, list[str]]]) -> None:
    times = []
    for text, earlier in turns:
        wall, processor = time.perf_counter(), time.process_time()
        live.check_message(text, RULES, earlier)
        times.append((time.perf_counter() - wall, time.process_time() - processor))
    for name, column in zip(("elapsed", "processor"), np.transpose(times) * 1000, strict=True):
        median, high = np.percentile(column, [50, 90])
        print(f"  {kind}, {name} time: median {median:.0f} ms, 90th percentile {high:.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_data_arguments(parser)
    parser.add_argument("--mt-bench", type=Path, required=True, help="its question.jsonl")
    parser.add_argument(
        "--documents", type=Path, nargs="+", required=True, help="long, harmless text files"
    )
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--judge", nargs=2, metavar=("URL", "MODEL"), help="an engine's /v1")
    arguments = parser.parse_args()
    torch.set_num_threads(1)

    embed = CachedEmbedder(arguments.cache, EMBEDDING_MODEL)
    judge = CachedJudge(arguments.cache, *arguments.judge) if arguments.judge else None
    for concern, fit in judge.fits.items() if judge else ():
        print(f"The judge on {concern}: {fit}")
    bench = Bench(Moderator(HeadClassifier(embed)), judge)
    print("| Text | Count | Head: flagged or blocked, blocked | With the judge | In doubt |")
    if "ours" in arguments.sets:
        ours(bench)
    if "public" in arguments.sets:
        public(bench, arguments.public, arguments.mt_bench)
    if "documents" in arguments.sets:
        documents(bench, arguments.documents)
    if "folds" in arguments.sets:
        examples = read_examples(arguments)
        folds(examples, embed, cross_validate(table_of(examples, embed, arguments.public))[0])
    if "time" in arguments.sets:
        timings(arguments.mt_bench)


if __name__ == "__main__":
    main()
