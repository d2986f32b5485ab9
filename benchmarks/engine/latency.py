"""How long people wait: while a colleague's long prompt is read, and on reopening an old chat."""

import secrets
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

from benchmarks.engine import BenchmarkError
from benchmarks.engine.bench import Bench
from benchmarks.engine.client import Client
from benchmarks.engine.prompts import follow_up
from benchmarks.engine.results import Result

BYSTANDERS = 4


def pause(bench: Bench) -> Iterator[Result]:
    with bench.engine() as engine:
        gaps, waits = zip(*(pause_once(bench, engine) for _ in range(bench.rounds)), strict=True)
    yield bench.result("pause", "", {"pause": list(gaps), "prompt": list(waits)})


def pause_once(bench: Bench, engine: Client) -> tuple[float, float]:
    """The longest gap in any other stream, and the long prompt's time to its first token."""
    # A special token has no text, so a run of them would look like a pause.
    added = bench.tokenizer.get_added_tokens_decoder()
    silent = {token: -100 for token, kind in added.items() if kind.special}
    prompts, leave = bench.prompts(), threading.Event()
    with ThreadPoolExecutor(BYSTANDERS) as pool:
        try:
            streams = [
                pool.submit(engine.chat, prompts.short_chat(), 3000, leave, logit_bias=silent)
                for _ in range(BYSTANDERS)
            ]
            engine.chat(prompts.short_chat(), 8)  # by its end, the others are streaming
            long = engine.chat(prompts.long_chat(4000), 1)
            time.sleep(0.5)
        finally:
            leave.set()
    bystanders = [stream.result() for stream in streams]
    if not all(reply.first < long.sent and long.ended < reply.ended for reply in bystanders):
        raise BenchmarkError("The other streams did not last for the whole of the long prompt.")
    longest = max(
        after - before
        for reply in bystanders
        for before, after in pairwise(reply.arrivals)
        if after > long.sent and before < long.ended
    )
    return longest, long.ended - long.sent


def reopen(bench: Bench) -> Iterator[Result]:
    """The pool holds one such chat, so recomputing it under another salt also evicts it."""
    samples: dict[str, list[float]] = {"recomputed": [], "restored": [], "restored_tokens": []}
    with bench.engine("--kv-tokens", "2176") as engine:
        for _ in range(bench.rounds):
            prompts = bench.prompts()
            messages = prompts.long_chat(2000)
            messages = follow_up(messages, engine.chat(messages, 16).text, prompts.question())
            recomputed = engine.chat(messages, 1, cache_salt=secrets.token_hex())
            before = engine.call("/stats")["restored_tokens"]
            restored = engine.chat(messages, 1)
            samples["recomputed"].append(recomputed.ended - recomputed.sent)
            samples["restored"].append(restored.ended - restored.sent)
            samples["restored_tokens"].append(engine.call("/stats")["restored_tokens"] - before)
    yield bench.result("reopen", "", samples)
