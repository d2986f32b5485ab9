"""One web process with many idle sockets and many streams: how late does each word arrive?

A scripted engine notes when it sends each word, and the socket's client when it arrives. Idle
sockets ping as a browser does. The event loop is nearly full at the first pace, so the p99 varies
widely between runs.
"""

import asyncio
import gc
import time
from bisect import bisect_left
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate
from typing import Any

from benchmarks.load import tabs, texts
from benchmarks.load.figures import spread
from benchmarks.load.installation import Installation, cpu_seconds, people, running
from benchmarks.load.options import Options
from tests.support.app import ChatEngine
from tests.support.scripted_engine import Reply

IDLE_SOCKETS = 2000
STREAMS = 200
PACES = (3, 5, 10)  # words a second, of each stream
HOLD_SECONDS = 10
_WORDS = 2000  # more than there is time for
_TRICKLE_SECONDS = 2
_POLL_SECONDS = 0.01
_DEADLINE_SECONDS = 60


@dataclass
class Stream:
    tab: tabs.Tab
    words: list[str]
    reply: Any
    stamps: list[float] = field(default_factory=list)  # when the engine sent each word

    async def delays(self, start: float, end: float) -> list[float]:
        """Of the words that were sent between the two times. It waits for them all."""
        heard, first = self.tab.heard, bisect_left(self.stamps, start)
        sent = self.words[: bisect_left(self.stamps, end)]
        expected = "".join(sent).rstrip()
        await _until(lambda: heard.text.startswith(expected))
        lengths = [length for _, length in heard.arrivals]
        ends = list(accumulate(map(len, sent)))
        return [
            heard.arrivals[bisect_left(lengths, ends[at] - 1)][0] - self.stamps[at]
            for at in range(first, len(sent))
        ]


class StampingEngine(ChatEngine):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.streams: dict[str, Stream] = {}  # by the message that each answers
        self.default = lambda body: self.streams[body["messages"][-1]["content"]].reply

    async def _play(self, answer: Any, steps: list[Any]) -> AsyncIterator[bytes]:
        stream = self.streams.get(answer.body["messages"][-1]["content"])
        async for chunk in super()._play(answer, steps):
            if stream:
                stream.stamps.append(time.monotonic())
            yield chunk


async def measure(options: Options) -> None:
    writers, idlers = people(options.scaled(STREAMS)), people(options.scaled(IDLE_SOCKETS // 2))
    with StampingEngine() as engine, running(options, engine.url) as installation:
        await installation.idle()
        empty = installation.web.memory_info().rss
        async with AsyncExitStack() as sockets, asyncio.TaskGroup() as group:
            tasks: list[asyncio.Task[object]] = []
            opened: list[tabs.Tab] = []
            for person in idlers * 2:
                opened.append(await sockets.enter_async_context(tabs.opened(installation, person)))
                tasks.append(group.create_task(opened[-1].stay()))
            each = (installation.web.memory_info().rss - empty) / len(tasks)
            print(f"{len(tasks):,} idle sockets, at {each / 1000:.0f} KB each", flush=True)

            async def arrive() -> None:
                """Each person writes once the one before has a first word, and then trickles."""
                for number, person in enumerate(writers):
                    tab = await sockets.enter_async_context(tabs.opened(installation, person))
                    opened.append(tab)
                    content = f"{texts.story_request(number)} Call it chapter {number}."
                    stream = engine.streams[content] = _stream(tab, number)
                    tasks.append(group.create_task(tab.ask(person.new_chat(), content)))
                    await _until(partial(bool, stream.stamps))
                    stream.reply.delay = _TRICKLE_SECONDS

            gc.disable()  # a pause of this process would count as Hearth's
            await _watch(f"While {len(writers)} streams begin", installation, engine, arrive())
            for pace in PACES:
                for stream in engine.streams.values():
                    stream.reply.delay = 1 / pace
                await asyncio.sleep(_TRICKLE_SECONDS)
                hold = asyncio.sleep(HOLD_SECONDS)
                await _watch(f"All at {pace} words a second", installation, engine, hold)
            for task in tasks:
                task.cancel()
            await asyncio.gather(*(tab.connection.close() for tab in opened))


def _stream(tab: tabs.Tab, number: int) -> Stream:
    """It opens with up to 100 words at once, so that moderation's batches fall due evenly."""
    words, opening = texts.words(_WORDS, number), 1 + number * 37 % 100
    reply = Reply(delay=2 * _POLL_SECONDS)
    reply.steps = ["".join(words[:opening]), *words[opening:]]
    return Stream(tab, reply.steps, reply)


async def _until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + _DEADLINE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise SystemExit("A stream stalled, or its text came changed.")
        await asyncio.sleep(_POLL_SECONDS)


async def _watch(
    case: str, installation: Installation, engine: StampingEngine, period: Awaitable[None]
) -> None:
    start, before = time.monotonic(), cpu_seconds(installation.web)
    await period
    end, used = time.monotonic(), cpu_seconds(installation.web) - before
    await asyncio.sleep(1)  # so that counting does not hold up the last words
    delays = [late for each in engine.streams.values() for late in await each.delays(start, end)]
    print(f"{case} ({end - start:.0f} s): {spread(delays, 99)}")
    print(f"  the web process took {used / (end - start):.0%} of a core", flush=True)
