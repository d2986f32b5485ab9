"""Eight people through the websocket, beside the same requests sent straight to the engine."""

import asyncio
import time
from collections.abc import Awaitable, Iterable
from statistics import median
from uuid import uuid4

from benchmarks.load import tabs, texts
from benchmarks.load.installation import (
    MEMORIES,
    Installation,
    Person,
    cpu_seconds,
    people,
    running,
)
from benchmarks.load.options import Options
from chatapp.llm.cards import FALLBACK_SAMPLING
from chatapp.policies.models import Policy
from inference.client import EngineClient, Finished, TextDelta
from inference.protocol import ChatRequest, Message

PEOPLE = 8
TURNS = 2
REPLY_TOKENS = 128
ROUNDS = 5

Counted = tuple[int, int]  # a reply's prompt tokens, and its own


async def measure(options: Options) -> None:
    with running(options) as installation:
        await installation.idle()
        await _through_the_app(installation, people(1)[0], [texts.story_request(-1)], 4)
        async with EngineClient(*installation.engine()) as engine:
            rounds = range(options.scaled(ROUNDS))
            shares = [await _round(installation, engine, number) for number in rounds]
        print(f"Median share: {median(shares):.1%}")


async def _round(installation: Installation, engine: EngineClient, number: int) -> float:
    """The app goes first. The engine is then asked for replies of just the same lengths."""
    group = people(PEOPLE)
    seeds = iter(range(number * PEOPLE * TURNS, (number + 1) * PEOPLE * TURNS))
    said = [[texts.story_request(next(seeds)) for _ in range(TURNS)] for _ in group]
    await installation.idle()
    before = cpu_seconds(installation.web)
    app_seconds, counts = await _timed(
        _through_the_app(installation, person, own, REPLY_TOKENS)
        for person, own in zip(group, said, strict=True)
    )
    web = (cpu_seconds(installation.web) - before) / app_seconds
    await installation.idle()
    shared = Policy.objects.get(is_default=True).system_prompt
    salt_from = await engine.salt_start(shared)
    systems = [
        "\n\n".join([shared, *(MEMORIES if at % 2 == 0 else ())]) for at in range(len(group))
    ]
    direct_seconds, direct = await _timed(
        _directly(engine, system, salt_from, own, [written for _, written in lengths])
        for system, own, lengths in zip(systems, said, counts, strict=True)
    )
    (app_read, app_written), (read, written) = _totals(counts), _totals(direct)
    share = app_written / app_seconds / (written / direct_seconds)
    print(
        f"App {app_written / app_seconds:.1f} tokens/s, engine {written / direct_seconds:.1f}: "
        f"{share:.1%}. Prompt tokens {app_read} and {read}. Web process: {web:.0%} of a core."
    )
    return share


async def _timed(chats: Iterable[Awaitable[list[Counted]]]) -> tuple[float, list[list[Counted]]]:
    start = time.monotonic()
    counts = await asyncio.gather(*chats)
    return time.monotonic() - start, counts


def _totals(counts: list[list[Counted]]) -> Counted:
    read, written = zip(*(reply for chat in counts for reply in chat), strict=True)
    return sum(read), sum(written)


async def _through_the_app(
    installation: Installation, person: Person, said: list[str], max_tokens: int
) -> list[Counted]:
    chat, counts = person.new_chat(), []
    async with tabs.opened(installation, person) as tab:
        for content in said:
            trace = (await tab.ask(chat, content, max_tokens=max_tokens)).message["trace"]
            counts.append((trace["prompt_tokens"], trace["completion_tokens"]))
    return counts


async def _directly(
    engine: EngineClient, system: str, salt_from: int, said: list[str], lengths: list[int]
) -> list[Counted]:
    messages, salt, counts = [Message(role="system", content=system)], uuid4().hex, []
    for content, length in zip(said, lengths, strict=True):
        messages.append(Message(role="user", content=content))
        request = ChatRequest(
            model="default",
            messages=messages,
            max_tokens=length,
            ignore_eos=True,
            temperature=FALLBACK_SAMPLING["temperature"],
            top_p=FALLBACK_SAMPLING["top_p"],
            cache_salt=salt,
            cache_salt_from=salt_from,
        )
        text = ""
        async for event in engine.chat_stream(request):
            if isinstance(event, TextDelta):
                text += event.text
            elif isinstance(event, Finished) and event.usage:
                counts.append((event.usage.prompt_tokens, event.usage.completion_tokens))
        messages.append(Message(role="assistant", content=text))
    return counts
