"""The memory of the whole installation while it idles: at the start, and after many turns.

Speech and vision are not loaded. It is read after a lull, in which the web process returns freed
memory. The engine's figure includes its KV pool, which keeps old prompts until it is full.
"""

import asyncio
from contextlib import ExitStack

from benchmarks.load import tabs, texts
from benchmarks.load.installation import Installation, Person, people, running
from benchmarks.load.options import Options
from tests.chatapp.knowledge import library
from tests.support.app import ChatEngine
from tests.support.scripted_engine import Reply

TURNS = 2000
STRETCHES = 5
PEOPLE = 8
TURNS_OF_A_CHAT = 5
REPLY_TOKENS = 4
LULL_SECONDS = 6


async def measure(options: Options) -> None:
    group = people(PEOPLE)
    with ExitStack() as stack:
        url = None
        if options.scripted:
            url = stack.enter_context(ChatEngine(Reply(*texts.words(REPLY_TOKENS, 0)))).url
        installation = stack.enter_context(running(options, url))
        await _report("Started", installation)

        api = installation.api(group[0])
        base = library.new_base(api)
        library.upload(api, "handbook.md", library.handbook(library.WARRANTY), base)
        await installation.idle()
        async with tabs.opened(installation, group[0]) as tab:
            chat, question = group[0].new_chat(), library.QUESTION
            await tab.ask(chat, question, max_tokens=REPLY_TOKENS, vector_store_ids=[base])
        await _report("With a knowledge base", installation)

        chats = options.scaled(TURNS // STRETCHES // PEOPLE // TURNS_OF_A_CHAT)
        each = chats * TURNS_OF_A_CHAT
        for stretch in range(STRETCHES):
            await asyncio.gather(
                *(
                    _talk(installation, person, (stretch * PEOPLE + at) * each, chats)
                    for at, person in enumerate(group)
                )
            )
            await _report(f"After {(stretch + 1) * PEOPLE * each:,} turns", installation)


async def _talk(installation: Installation, person: Person, first: int, chats: int) -> None:
    numbers = iter(range(first, first + chats * TURNS_OF_A_CHAT))
    for _ in range(chats):
        chat = person.new_chat()
        async with tabs.opened(installation, person) as tab:
            for _ in range(TURNS_OF_A_CHAT):
                await tab.ask(
                    chat, f"What is special about {next(numbers)}?", max_tokens=REPLY_TOKENS
                )


async def _report(moment: str, installation: Installation) -> None:
    """Resident sizes, summed. A library that two processes share counts twice."""
    await installation.idle()
    await asyncio.sleep(LULL_SECONDS)
    supervisor, *children = installation.processes()
    web = installation.web.memory_info().rss
    engine = sum(c.memory_info().rss for c in children if "inference.server" in c.cmdline())
    total = sum(process.memory_info().rss for process in (supervisor, *children))
    line = f"{moment}: {total / 1e6:.0f} MB (web {web / 1e6:.0f}, engine {engine / 1e6:.0f})"
    print(line, flush=True)
