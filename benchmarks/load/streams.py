"""One web process with many idle sockets and many streams: how late does each word arrive?"""

import asyncio
import gc
import random
import time
from bisect import bisect_left
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack
from itertools import accumulate
from typing import Any

from benchmarks.load import tabs, texts
from benchmarks.load.figures import spread
from benchmarks.load.installation import Installation, Person, cpu_seconds, people, running
from benchmarks.load.options import Options
from tests.support.app import ChatEngine
from tests.support.scripted_engine import Reply

IDLE_SOCKETS = 2000
STREAMS = 200
REPLY_SECONDS = 60
ARRIVAL_SECONDS = 40  # over which the people send their messages


class StampingEngine(ChatEngine):  # type: ignore[misc]
    """Notes when it sends each word, by the message that it answers."""

    def __init__(self) -> None:
        super().__init__()
        self.replies: dict[str, Any] = {}
        self.stamps: dict[str, list[float]] = {}
        self.default = lambda body: self.replies[body["messages"][-1]["content"]]

    async def _play(self, answer: Any, steps: list[Any]) -> AsyncIterator[bytes]:
        stamps = self.stamps[answer.body["messages"][-1]["content"]] = []
        async for chunk in super()._play(answer, steps):
            stamps.append(time.monotonic())
            yield chunk


async def measure(options: Options) -> None:
    writers, idlers = people(options.scaled(STREAMS)), people(options.scaled(IDLE_SOCKETS) // 2)
    with StampingEngine() as engine, running(options, engine.url) as installation:
        await installation.idle()
        empty = installation.web.memory_info().rss
        async with AsyncExitStack() as sockets, asyncio.TaskGroup() as group:
            idle = []
            for person in idlers * 2:
                tab = await sockets.enter_async_context(tabs.opened(installation, person))
                idle.append(group.create_task(tab.stay()))
            await installation.idle()
            each = (installation.web.memory_info().rss - empty) / len(idle)
            print(f"{len(idle):,} idle sockets, at {each / 1000:.0f} KB each")
            await _stream(installation, engine, writers, options.pace)
            for task in idle:
                task.cancel()


async def _stream(
    installation: Installation, engine: StampingEngine, writers: list[Person], pace: float
) -> None:
    delays: list[tuple[float, float]] = []  # when the engine sent a word, and how late it came
    firsts, spans = [], []

    async def chat(number: int, person: Person, conversation: str) -> None:
        content = f"{texts.story_request(number)} Call it chapter {number}."
        words = texts.words(round(REPLY_SECONDS * pace), number)
        engine.replies[content] = Reply(*words, delay=1 / pace)
        async with tabs.opened(installation, person) as tab:
            await asyncio.sleep(1 + random.Random(number).uniform(0, ARRIVAL_SECONDS))
            heard = await tab.ask(conversation, content)
        if heard.text != "".join(words):
            raise SystemExit(f"A reply came changed: {heard.text}")
        stamps, lengths = engine.stamps[content], [length for _, length in heard.arrivals]
        for sent_at, end in zip(stamps, accumulate(map(len, words)), strict=False):
            arrived_at, _ = heard.arrivals[bisect_left(lengths, end - 1)]
            delays.append((sent_at, arrived_at - sent_at))
        firsts.append(heard.first_token_seconds - 1 / pace)
        spans.append((stamps[0], stamps[-1]))

    chats = [chat(number, person, person.new_chat()) for number, person in enumerate(writers)]
    gc.disable()  # a pause of this process would count as Hearth's
    start, before = time.monotonic(), cpu_seconds(installation.web)
    await asyncio.gather(*chats)
    used = cpu_seconds(installation.web) - before
    all_begun, first_ended = max(begun for begun, _ in spans), min(ended for _, ended in spans)
    print(f"{len(writers)} streams of {pace:g} words a second. Added delay:")
    print(f"  every word: {spread([delay for _, delay in delays], 99)}")
    if at_peak := [delay for sent_at, delay in delays if all_begun <= sent_at <= first_ended]:
        seconds = first_ended - all_begun
        print(f"  the {seconds:.0f} s in which all streamed: {spread(at_peak, 99)}")
    print(f"  from a message to its first word: {spread(firsts)}")
    print(f"The web process took {used / (time.monotonic() - start):.0%} of a core.")
