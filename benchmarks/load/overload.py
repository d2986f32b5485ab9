"""Ten times as many people as the engine serves at once all write, within a few seconds."""

import asyncio
import time
from collections import Counter
from contextlib import AsyncExitStack

from benchmarks.load import tabs, texts
from benchmarks.load.figures import spread
from benchmarks.load.installation import people, running
from benchmarks.load.options import Options
from inference.options import EngineOptions

ARRIVAL_SECONDS = 10
REPLY_TOKENS = 16
LONG_WAIT_SECONDS = 5  # from the acknowledgement to the first word


async def measure(options: Options) -> None:
    crowd = people(options.scaled(10 * EngineOptions.max_running))
    chats = [person.new_chat() for person in crowd]

    async def ask(number: int, tab: tabs.Tab) -> tabs.Heard:
        await asyncio.sleep(ARRIVAL_SECONDS * number / len(crowd))
        return await tab.try_asking(
            chats[number], texts.story_request(number), max_tokens=REPLY_TOKENS
        )

    with running(options) as installation:
        await installation.idle()
        async with AsyncExitStack() as sockets:
            opened = [
                await sockets.enter_async_context(tabs.opened(installation, person))
                for person in crowd
            ]
            start = time.monotonic()
            heard = await asyncio.gather(*(ask(*each) for each in enumerate(opened)))
        print(f"{len(crowd)} people, all answered after {time.monotonic() - start:.0f} s")
    _report(heard)


def _report(heard: list[tabs.Heard]) -> None:
    endings = Counter(
        each.refusal or f"{each.message['status']} {each.message['error']}".strip()
        for each in heard
    )
    print(f"Endings: {dict(endings)}")
    accepted = [each for each in heard if each.acknowledged_at]
    print(f"Acknowledged: {spread([each.acknowledged_at - each.sent_at for each in accepted])}")
    waited = [
        each
        for each in accepted
        if each.arrivals and each.arrivals[0][0] - each.acknowledged_at > LONG_WAIT_SECONDS
    ]
    told = [
        min(times) - each.sent_at
        for each in waited
        if (times := [at for at, waiting in each.waits if waiting["position"]])
    ]
    print(f"{len(waited)} waited over {LONG_WAIT_SECONDS} s, and {len(told)} saw a position")
    if told:
        print(f"First position: {spread(told)}")
    reasons = Counter(reason for e in heard for reason in {w["reason"] for _, w in e.waits})
    print(f"People who saw each reason to wait: {dict(reasons)}")
