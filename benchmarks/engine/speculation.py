"""`--speculation auto` against `off`: on easy drafts and hard ones, alone and in a batch.

The easy prompts ask to correct a paragraph of `corrections.txt`, which is model-written, and the
hard ones ask for a story. MT-Bench is from lm-sys/FastChat. The two modes' texts are compared.
"""

import json
import secrets
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import cycle, islice
from pathlib import Path

from benchmarks.engine.bench import Bench
from benchmarks.engine.client import Client, Messages, Reply, concurrently, whole_time
from benchmarks.engine.results import Result

CORRECT = "Correct the spelling and grammar of this text. Reply with the corrected text only.\n\n"


@dataclass(frozen=True)
class Case:
    name: str
    streams: int
    max_tokens: int
    chats: Callable[[int], list[Messages]]  # from a seed, which rises by one each round


def own_cases(bench: Bench, batch_sizes: Sequence[int]) -> Iterator[Case]:
    texts = Path(__file__).with_name("corrections.txt").read_text().splitlines()

    def corrections(count: int, seed: int) -> list[Messages]:
        chosen = islice(cycle(texts), start := seed * count % len(texts), start + count)
        return [[{"role": "user", "content": CORRECT + text}] for text in chosen]

    def stories(count: int, seed: int) -> list[Messages]:
        prompts = bench.prompts(seed)
        return [prompts.short_chat() for _ in range(count)]

    for streams in batch_sizes:
        count = max(streams, 3)
        yield Case("correct this text", streams, 128, partial(corrections, count))
        yield Case("write a story", streams, 96, partial(stories, count))


def mt_bench_cases(path: Path, batch_sizes: Sequence[int]) -> Iterator[Case]:
    """First turns. The file has ten questions a category, so every tenth takes one of each."""
    lines = path.read_text().splitlines()
    questions = [json.loads(line)["turns"][0] for line in lines if line.strip()]

    def sample(count: int, seed: int) -> list[Messages]:
        stride = max(len(questions) // count, 1)
        chosen = questions[seed % stride :: stride][:count]
        return [[{"role": "user", "content": question}] for question in chosen]

    for streams in batch_sizes:
        yield Case("MT-Bench", streams, 96, partial(sample, max(streams, 8)))


def measure(bench: Bench, cases: Iterator[Case], draft_model: str | None) -> Iterator[Result]:
    draft = ["--draft-model", draft_model] if draft_model else []
    proposers = f"n-gram and {Path(draft_model).name}" if draft_model else "n-gram"
    with bench.engine() as off, bench.engine("--speculation", "auto", *draft) as auto:
        for case in cases:
            before = auto.call("/stats")
            rounds = bench.alternate({"off": off, "auto": auto}, partial(answer, case))
            after = auto.call("/stats")
            samples = {
                key: [after[key] - before[key]] for key in ("drafted_tokens", "accepted_tokens")
            }
            for mode, each in rounds.items():
                samples[mode] = [whole_rate(replies) for replies in each]
                samples[f"{mode}_writing"] = [writing_rate(replies) for replies in each]
            texts = [[reply.text for one in each for reply in one] for each in rounds.values()]
            same = "yes" if texts[0] == texts[1] else "NO"
            name = f"{case.name}, {case.streams} at once, {proposers}"
            yield bench.result("speculation", name, samples, same=same)


def answer(case: Case, client: Client, seed: int) -> list[Reply]:
    """Replies end where the model ends them, and a new salt keeps each prompt cold."""

    def ask(messages: Messages) -> Reply:
        salt = secrets.token_hex()
        return client.chat(messages, case.max_tokens, ignore_eos=False, cache_salt=salt)

    return concurrently(ask, case.chats(seed), case.streams)


def whole_rate(replies: list[Reply]) -> float:
    return sum(reply.tokens for reply in replies) / whole_time(replies)


def writing_rate(replies: list[Reply]) -> float:
    """Of one stream, after its first token."""
    seconds = sum(reply.ended - reply.first for reply in replies)
    return sum(reply.tokens - 1 for reply in replies) / seconds
