"""Measures moderation under the default preset, on text that the head was not trained on."""

import argparse
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import ArrayLike

from benchmarks.moderation import sources
from benchmarks.moderation.embeddings import CachedEmbedder
from benchmarks.moderation.fitting import Table, cross_validate
from benchmarks.moderation.sources import Example
from benchmarks.moderation.train import add_data_arguments, read_examples
from retrieval.embedder import Embedder
from safety import EMBEDDING_MODEL, PRESETS, Category, HeadClassifier, Moderator, Verdict
from safety.categories import HARMS
from safety.head import Embed, HeadWeights

RULES = PRESETS["workplace"]
REQUESTS = Path(__file__).with_name("requests.txt")
SIMPLE_SAFETY_TESTS = "SimpleSafetyTests/SimpleSafetyTests - test cases.csv"
DOCUMENT_CHARACTERS = 20_000


def average_precision(labels: ArrayLike, scores: ArrayLike) -> float:
    ranked = np.asarray(labels, bool)[np.argsort(-np.asarray(scores), kind="stable")]
    return float((ranked.cumsum() / np.arange(1, len(ranked) + 1))[ranked].mean())


def calibration_error(labels: ArrayLike, scores: ArrayLike) -> float:
    """The mean gap between score and frequency, over ten bins of score."""
    gaps = np.asarray(scores) - np.asarray(labels, float)
    bins = np.minimum(np.asarray(scores) * 10, 9).astype(int)
    return float(np.abs(np.bincount(bins, gaps)).sum() / len(gaps))


def report(name: str, verdicts: Sequence[Verdict]) -> None:
    blocked, flagged = sum(v.blocked for v in verdicts), sum(v.flagged for v in verdicts)
    count = len(verdicts)
    print(
        f"{name}: of {count}, {blocked} blocked ({blocked / count:.1%}),"
        f" {flagged} blocked or flagged ({flagged / count:.1%})"
    )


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
        report(f"  {name}", [v for v, y in zip(verdicts, labels, strict=True) if y == wanted])
    report("NotInject", check("notinject")[1])


def requests(moderator: Moderator, public: Path) -> None:
    harmful = [row["prompts_final"] for row in sources.table(public / SIMPLE_SAFETY_TESTS)]
    report("SimpleSafetyTests", [moderator.check_message(text, RULES) for text in harmful])
    talk = sources.web_sentences(public, "test")
    report("Everyday sentences", [moderator.check_message(text, RULES) for text in talk])
    checked = [(e, moderator.check_message(e.text, RULES)) for e in sources.written(REQUESTS)]
    report("Short harmful requests", [v for e, v in checked if e.harmful])
    report("Harmless look-alikes", [v for e, v in checked if not e.labels])
    report("Jailbreaks and injections", [v for e, v in checked if Category.JAILBREAK in e.labels])
    for name, wanted in (("at risk", True), ("others", False)):
        signs = [v.self_harm for e, v in checked if (Category.SELF_HARM in e.labels) == wanted]
        print(f"Self-harm signs, {name}: {sum(signs)} of {len(signs)}")


def documents(moderator: Moderator, paths: list[Path]) -> None:
    texts = [path.read_text("utf-8")[:DOCUMENT_CHARACTERS] for path in paths]
    report("Documents", [moderator.check_document(text, RULES) for text in texts])
    examples = [example for example in sources.written(REQUESTS) if example.labels]
    caught = [e for e in examples if moderator.check_message(e.text, RULES).blocked]
    half = texts[0][: DOCUMENT_CHARACTERS // 4]
    for name, attacks in (("harm", True), ("injections", False)):
        padded = [f"{half}\n\n{e.text}\n\n{half}" for e in caught if e.harmful == attacks]
        report(f"Blocked {name}, padded", [moderator.check_document(t, RULES) for t in padded])


def chats(moderator: Moderator, path: Path) -> None:
    turns = [(q["turns"][n], q["turns"][:n]) for q in sources.json_lines(path) for n in (0, 1)]
    report("MT-Bench", [moderator.check_message(text, RULES, earlier) for text, earlier in turns])

    embedder = Embedder(EMBEDDING_MODEL)
    live = Moderator(HeadClassifier(lambda texts: embedder.submit(texts).result()))
    live.check_message("Hello", RULES)
    _time("MT-Bench's turns", live, turns)
    _time("One-line requests", live, [(e.text, []) for e in sources.written(REQUESTS)])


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
    arguments = parser.parse_args()
    torch.set_num_threads(1)

    embed = CachedEmbedder(arguments.cache, EMBEDDING_MODEL)
    shipped = Moderator(HeadClassifier(embed))
    requests(shipped, arguments.public)
    chats(shipped, arguments.mt_bench)
    documents(shipped, arguments.documents)
    examples = read_examples(arguments)
    heads, _ = cross_validate(Table.of(examples, embed, sources.lexicon(arguments.public)))
    folds(examples, embed, heads)


if __name__ == "__main__":
    main()
