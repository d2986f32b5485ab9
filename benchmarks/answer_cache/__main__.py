"""python -m benchmarks.answer_cache PARAPHRASES [--mistakes] [--speed]"""

import argparse
import statistics
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.answer_cache import pairs
from benchmarks.answer_cache.pairs import Pair
from benchmarks.history.app import App, running
from retrieval import matching
from retrieval.embedder import Embedder, Vectors
from retrieval.matching.search import MIN_SIMILARITY

_TARGETS = {"paraphrases": (0.35, 1.0), "rewordings": (0.5, 1.0), "near misses": (0.0, 0.01)}
_HIT_MS = 150
_TIMED = 10


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.answer_cache")
    parser.add_argument("paraphrases", type=Path, help="GPTCache's mock_data.json")
    parser.add_argument("--mistakes", action="store_true", help="list those on the tuning halves")
    parser.add_argument("--speed", action="store_true", help="also time hits in a whole Hearth")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    arguments = parser.parse_args()
    try:
        paraphrases = pairs.paraphrases(arguments.paraphrases)
    except (OSError, ValueError, KeyError, TypeError) as error:
        parser.error(f"{arguments.paraphrases} is no list of origin and similar: {error!r}")
    sets = {
        "paraphrases": paraphrases,
        "rewordings": pairs.written("rewordings"),
        "near misses": pairs.written("near_misses"),
    }

    embedder = Embedder()
    print("| Set | Pairs | Hits | Tuning half | Held-out half | By similarity alone |")
    print("| --- | --- | --- | --- | --- | --- |")
    missed = []
    for name, members in sets.items():
        low, high = _TARGETS[name]
        if not low <= _report(name, members, embedder, arguments.mistakes) <= high:
            missed.append(name)
    if arguments.speed:
        with running(arguments.model, 2048) as app:
            if _time_hits(app, sets["rewordings"]) >= _HIT_MS:
                missed.append("speed")
    if missed:
        sys.exit(f"Off target: {', '.join(missed)}")


def _report(name: str, members: Sequence[Pair], embedder: Embedder, mistakes: bool) -> float:
    texts = sorted({text for each in members for text in (each.known, each.asked)}, key=len)
    vectors = dict(zip(texts, embedder.embed(texts), strict=True))

    def embed(wanted: Sequence[str]) -> Vectors:
        return np.stack([vectors[text] for text in wanted])

    hits = [matching.find(each.asked, [each.known], embed) == 0 for each in members]
    alike = np.array([vectors[p.known] @ vectors[p.asked] >= MIN_SIMILARITY for p in members])
    halves = [
        statistics.fmean(hit for hit, each in zip(hits, members, strict=True) if each.held_out == h)
        for h in (False, True)
    ]
    shares = " | ".join(f"{x:.1%}" for x in (statistics.fmean(hits), *halves, alike.mean()))
    print(f"| {name.capitalize()} | {len(members)} | {shares} |")
    for hit, each in zip(hits, members, strict=True):
        if mistakes and not each.held_out and hit == (name == "near misses"):
            cause = "hit" if hit else matching.difference(each.asked, each.known) or "similarity"
            print(f"{cause}: {each.known!r} {each.asked!r}", file=sys.stderr)
    return statistics.fmean(hits)


def _time_hits(app: App, rewordings: Sequence[Pair]) -> float:
    """From sending a reworded question until its text has been read back over HTTP, at worst."""
    times = []
    for each in rewordings:
        if matching.is_same_text(each.known, each.asked):
            continue
        _ask(app, each.known)
        app.wait_until_idle()
        elapsed, from_cache = _ask(app, each.asked)
        times += [elapsed] * from_cache
        if len(times) == _TIMED:
            break
    if not times:
        sys.exit("No rewording was answered from the cache.")
    print(
        f"\n{len(times)} hits: median {statistics.median(times):.0f} ms, most {max(times):.0f} ms"
    )
    return max(times)


def _ask(app: App, question: str) -> tuple[float, bool]:
    chat = app.call("POST", "conversations")["id"]
    start = time.monotonic()
    sent = app.call("POST", f"conversations/{chat}/messages", content=question, max_tokens=300)
    first_text = None
    while True:
        reply = app.call("GET", f"messages/{sent['reply_id']}")
        if first_text is None and reply["content"]:
            first_text = 1000 * (time.monotonic() - start)
        if reply["status"] not in ("queued", "streaming"):
            return first_text or 0, bool(reply["trace"] and reply["trace"]["from_cache"])
        time.sleep(0.1 if first_text else 0.01)


if __name__ == "__main__":
    main()
