"""What it saves to have one question's reply as the `prediction` for the other's.

The second question is answered twice with one seed, with and without it, and the two texts must be
equal. The first has another seed, as in the app. Nothing else may use the engine meanwhile.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from benchmarks.answer_cache.pairs import Pair
from benchmarks.engine import BenchmarkError
from benchmarks.engine.client import Client


@dataclass
class Work:
    tokens: int = 0
    accepted: int = 0  # drafted tokens, from any source
    steps: int = 0
    seconds: float = 0.0


@dataclass(frozen=True)
class Saving:
    plain: Work = field(default_factory=Work)
    drafted: Work = field(default_factory=Work)


def measure(engine: Client, pairs: Sequence[Pair], max_tokens: int, temperature: float) -> Saving:
    def answer(question: str, seed: int, work: Work, most: int, **fields: object) -> str:
        fields |= {"seed": seed, "temperature": temperature, "top_p": 0.95, "ignore_eos": False}
        before = engine.call("/stats")
        messages = [{"role": "user", "content": question}]
        reply = engine.chat(messages, most, None, reasoning_effort="none", **fields)
        after = engine.call("/stats")
        work.tokens += reply.tokens
        work.accepted += after["accepted_tokens"] - before["accepted_tokens"]
        work.steps += after["steps"] - before["steps"]
        work.seconds += reply.ended - reply.sent
        return reply.text

    saving = Saving()
    for place, pair in enumerate(pairs):
        draft = {"type": "content", "content": answer(pair.known, -1 - place, Work(), max_tokens)}
        answer(pair.asked, place, Work(), 1)  # so that both find the prompt cached
        runs = [(saving.plain, None), (saving.drafted, draft)]
        texts = {
            answer(pair.asked, place, work, max_tokens, prediction=prediction)
            for work, prediction in (runs[::-1] if place % 2 else runs)
        }
        if len(texts) > 1:
            raise BenchmarkError(f"A prediction changed the reply to {pair.asked!r}.")
    return saving
