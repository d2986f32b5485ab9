"""People who chat with a real engine, with the habits that an estimate assumes."""

import math
import random
import statistics
import threading
import time
from collections.abc import Iterator

from benchmarks.engine import BenchmarkError
from benchmarks.engine.client import Client, Messages, Reply, concurrently
from benchmarks.engine.prompts import Prompts, chat
from inference.capacity.queueing import Workload

SAMPLING = {"temperature": 0.6, "top_p": 0.9}  # the app's defaults
_DECK = 16


class Crowd:
    """Each person has a history of their own, which the engine has read once beforehand."""

    def __init__(self, client: Client, prompts: Prompts, workload: Workload) -> None:
        self._client, self._prompts, self._workload = client, prompts, workload
        self._histories: list[str] = []
        template = client.chat(chat(prompts.prose(8), prompts.prose(8)), 1).prompt_tokens - 16
        self._history_tokens = workload.history - template // 2
        self._prompt_tokens = workload.prompt - (template - template // 2)
        self.tokens_computed = 0

    def measure(self, people: int, seconds: float) -> dict[str, float]:
        """Of the messages sent in `seconds`, after a warm-up. The load lasts until all are done."""
        while len(self._histories) < people:
            self._histories.append(history := self._prompts.prose(self._history_tokens))
            self.tokens_computed += self._client.chat(chat(history, "Hello."), 1).tokens_read
        pauses, lock, stop = _pauses(self._workload.pause), threading.Lock(), threading.Event()
        opens = time.perf_counter() + 2 * self._workload.pause
        closes, replies, late = opens + seconds, list[Reply](), set[str]()

        def converse(history: str) -> None:
            try:
                while True:
                    with lock:
                        pause, messages = next(pauses), self._message(history)
                    due = time.perf_counter() + pause
                    if due >= closes:
                        late.add(history)
                    if len(late) == people:
                        stop.set()
                    if stop.wait(pause):
                        return
                    reply = self._client.chat(messages, self._workload.reply, stop, **SAMPLING)
                    replies.append(reply)
            finally:
                stop.set()

        concurrently(converse, self._histories[:people], people)
        self.tokens_computed += sum(reply.tokens_read + reply.tokens for reply in replies)
        return _figures([reply for reply in replies if opens <= reply.sent < closes], seconds)

    def _message(self, history: str) -> Messages:
        return chat(history, self._prompts.prose(self._prompt_tokens))


def _pauses(mean: float) -> Iterator[float]:
    """Exponential, but dealt from a shuffled deck, so that a short run has the mean it should."""
    chance = random.Random(0)
    while True:
        deck = [-mean * math.log(1 - (card + chance.random()) / _DECK) for card in range(_DECK)]
        yield from chance.sample(deck, _DECK)


def _figures(replies: list[Reply], seconds: float) -> dict[str, float]:
    replies = [reply for reply in replies if reply.tokens]  # one may be cut off at the very end
    if len(replies) < 2:
        raise BenchmarkError("Fewer than two messages were sent. Give more --seconds.")
    first = [reply.first - reply.sent for reply in replies]
    writing = sum(reply.ended - reply.first for reply in replies)
    return {
        "messages": len(replies),
        "messages_per_second": len(replies) / seconds,
        "first_token": statistics.fmean(first),
        "first_token_p95": statistics.quantiles(first, n=20, method="inclusive")[-1],
        "tokens_per_second": sum(reply.tokens - 1 for reply in replies) / writing,
        "whole_reply": statistics.fmean(reply.ended - reply.sent for reply in replies),
        "tokens_read": statistics.fmean(reply.tokens_read for reply in replies),
    }
