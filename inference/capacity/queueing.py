"""People who chat with one engine, played out by the scheduler's rules on a clock of costs.

A formula would hide what matters most: the batch grows with the queue, prompts hold streams up,
and a conversation that has left the cache is read again.
"""

import math
import random
import statistics
from collections import deque
from dataclasses import dataclass

from hearth_kernels.ops import BLOCK_TOKENS
from inference.capacity.costs import MESSAGE_SECONDS, Costs
from inference.options import EngineOptions
from inference.scheduler import PrefillBudget

_MESSAGES = 3600
_MOST_READS, _FEWEST_MESSAGES = 60_000, 60  # long prompts on a slow device take many steps each
_BUDGET = PrefillBudget()


@dataclass(frozen=True)
class Workload:
    """A message's sizes in tokens, and the mean seconds from a reply's end to the next message."""

    history: int = 1000
    prompt: int = 100
    reply: int = 300
    pause: float = 60.0

    @property
    def tokens(self) -> int:
        return self.history + self.prompt + self.reply


@dataclass(frozen=True)
class SimulatedReplica:
    costs: Costs
    kv_tokens: int
    max_running: int


@dataclass(frozen=True)
class Service:
    """What the people on one device get. Times are in seconds."""

    people: int
    messages_per_second: float
    first_token: float  # the mean
    first_token_p95: float
    whole_reply: float
    tokens_per_second: float  # of one stream, after its first
    busy: float  # these three are shares: of the time,
    queued: float  # of messages that found no room in the batch,
    cached: float  # and of those whose history was still in the cache


@dataclass
class _Message:
    sent: float
    queued: bool
    cached: bool = False
    read: int = 0
    first_token: float = 0.0
    last_step: int = 0
    ended: float = 0.0


def serve(replica: SimulatedReplica, workload: Workload, people: int) -> Service | None:
    """None if the engine's queue overflows. The same arguments give the same answer."""
    return _Simulation(replica, workload, people).run()


class _Simulation:
    """Pauses are exponential, so only the number of people who pause matters, and not who."""

    def __init__(self, replica: SimulatedReplica, workload: Workload, people: int) -> None:
        self._costs, self._workload, self._people = replica.costs, workload, people
        self._conversations = replica.kv_tokens // workload.tokens
        self._slots = min(replica.max_running, self._conversations)
        self._context = workload.tokens - workload.reply / 2
        self._chance = random.Random(0)
        self._waiting, self._reading, self._writing = (deque[_Message]() for _ in range(3))
        self._done: list[_Message] = []
        self._now, self._idle, self._steps, self._reads = 0.0, 0.0, 0, 0
        self._next_message = self._pause()

    def run(self) -> Service | None:
        while len(self._done) < (_MESSAGES if self._reads < _MOST_READS else _FEWEST_MESSAGES):
            if not self._running and not self._waiting:
                self._idle += self._next_message - self._now
                self._now = self._next_message
                self._receive()
            self._admit()
            if self._reading:
                self._read()
            else:
                self._write()
            self._receive()
            if len(self._waiting) > EngineOptions.max_queued:
                return None
            while self._writing and self._writing[0].last_step <= self._steps:
                self._done.append(message := self._writing.popleft())
                message.ended = self._now
                self._next_message = self._now + self._pause()
        return self._summary(self._done[len(self._done) // 6 :])  # the first met an empty engine

    @property
    def _running(self) -> int:
        return len(self._reading) + len(self._writing)

    def _pause(self) -> float:
        pausing = self._people - self._running - len(self._waiting)
        return self._chance.expovariate(pausing / self._workload.pause) if pausing else math.inf

    def _receive(self) -> None:
        while self._next_message <= self._now and len(self._waiting) <= EngineOptions.max_queued:
            is_full = self._running + len(self._waiting) >= self._slots
            self._waiting.append(_Message(self._next_message, is_full))
            self._next_message += self._pause()

    def _admit(self) -> None:
        while self._waiting and self._running < self._slots:
            message = self._waiting.popleft()
            kept = (self._conversations - self._running) / (self._people - self._running)
            message.cached = self._chance.random() < kept
            message.read = self._workload.history * message.cached
            self._reading.append(message)
            self._now += MESSAGE_SECONDS

    def _read(self) -> None:
        """One step, in which prompts share a budget of time and each stream gets a token."""
        streams, length = len(self._writing), self._workload.history + self._workload.prompt
        seconds = _BUDGET.beside_streams if streams else _BUDGET.alone
        rows, positions = 0, 0.0
        for message in self._reading:
            each = self._costs.prompt_token(message.read)
            affordable = max(int(seconds / each), BLOCK_TOKENS)
            tokens = min(length - message.read, affordable, _BUDGET.rows - streams - rows)
            if BLOCK_TOKENS < tokens < length - message.read:  # a chunk ends with a block
                tokens -= (message.read + tokens) % BLOCK_TOKENS
            rows, positions = rows + tokens, positions + tokens * (message.read + tokens / 2)
            seconds -= tokens * each
            message.read += tokens
            if message.read < length or seconds <= 0:
                break
        self._now += self._costs.step(streams, self._context, rows, positions / rows - rows / 2)
        self._steps += 1
        self._reads += 1
        while self._reading and self._reading[0].read == length:
            self._writing.append(message := self._reading.popleft())
            message.first_token = self._now
            message.last_step = self._steps + self._workload.reply - 1

    def _write(self) -> None:
        """Steps without prompts are all alike, until a reply ends or a message comes."""
        seconds = self._costs.step(len(self._writing), self._context)
        until_message = max((self._next_message - self._now) / seconds, 1)
        steps = math.ceil(min(self._writing[0].last_step - self._steps, until_message))
        self._now += steps * seconds
        self._steps += steps

    def _summary(self, messages: list[_Message]) -> Service:
        first = [message.first_token - message.sent for message in messages]
        writing = statistics.fmean(message.ended - message.first_token for message in messages)
        whole = statistics.fmean(first) + writing
        return Service(
            people=self._people,
            messages_per_second=self._people / (self._workload.pause + whole),
            first_token=statistics.fmean(first),
            first_token_p95=statistics.quantiles(first, n=20)[-1],
            whole_reply=whole,
            tokens_per_second=(self._workload.reply - 1) / writing,
            busy=1 - self._idle / self._now,
            queued=statistics.fmean(message.queued for message in messages),
            cached=statistics.fmean(message.cached for message in messages),
        )
