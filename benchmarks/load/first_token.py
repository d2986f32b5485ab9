"""The time that the app adds to the engine's first token, with and without a knowledge base.

It runs from sending on the websocket to the first text, less the engine's own time. A program
sends over HTTP instead, and polls the reply. The knowledge base holds the manual.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from statistics import median

from benchmarks.load import tabs, texts
from benchmarks.load.figures import spread
from benchmarks.load.installation import Installation, Person, people, running
from benchmarks.load.options import Options
from tests.chatapp.knowledge import library
from tests.support.app import ChatEngine
from tests.support.scripted_engine import Reply

TURNS = 4  # of each chat
REPLY_TOKENS = 16
POLL_SECONDS = 0.01  # between an answer and the next request


async def measure(options: Options) -> None:
    with ExitStack() as stack:
        url = None
        if options.scripted:
            reply = Reply(*texts.words(REPLY_TOKENS, 0))
            url = stack.enter_context(ChatEngine(reply)).url
        installation = stack.enter_context(running(options, url))
        first, *askers = people(3)
        await installation.idle()
        await _chat(installation, first, ["Hello there."])
        heard = []
        for person in askers:
            for start in range(0, options.scaled(len(texts.QUESTIONS)), TURNS):
                heard += await _chat(installation, person, texts.QUESTIONS[start : start + TURNS])
        _report("Plain", heard)

        heard = []
        for person in people(2):
            for start in range(0, options.scaled(len(texts.QUESTIONS)), TURNS):
                heard += await _polled(installation, person, texts.QUESTIONS[start : start + TURNS])
        _report("Polled", heard)

        api = installation.api(person := askers[0])
        base = library.new_base(api)
        pages = texts.DOCUMENTS[: options.scaled(len(texts.DOCUMENTS))]
        library.upload(api, "manual.md", "\n".join(path.read_text() for path in pages), base)
        library.found(api, base, "Hello")
        await _chat(installation, person, ["What is Hearth?"], [base])
        heard = []
        for question in texts.OF_DOCUMENTS[: options.scaled(len(texts.OF_DOCUMENTS))]:
            heard += await _chat(installation, person, [question], [base])
        _report("With a knowledge base", heard)


async def _chat(
    installation: Installation, person: Person, said: Sequence[str], bases: Sequence[str] = ()
) -> list[tabs.Heard]:
    chat, heard = person.new_chat(), []
    async with tabs.opened(installation, person) as tab:
        for content in said:
            await installation.idle()
            heard.append(
                await tab.ask(chat, content, max_tokens=REPLY_TOKENS, vector_store_ids=bases)
            )
    return heard


async def _polled(
    installation: Installation, person: Person, said: Sequence[str]
) -> list[tabs.Heard]:
    chat, heard = person.new_chat(), []
    with installation.api(person) as api:
        for content in said:
            await installation.idle()
            heard.append(this := tabs.Heard(time.monotonic()))
            body = {"content": content, "max_tokens": REPLY_TOKENS}
            sent = api.post(f"api/conversations/{chat}/messages", json=body).raise_for_status()
            while this.message.get("status") != "complete":
                await asyncio.sleep(POLL_SECONDS)
                this.message = api.get(f"api/messages/{sent.json()['reply_id']}").json()
                if text := this.message["content"]:
                    this.arrivals.append((time.monotonic(), len(text)))
                if this.message["error"]:
                    raise SystemExit(f"A reply went wrong: {this.message}")
    return heard


def _report(case: str, heard: Sequence[tabs.Heard]) -> None:
    """The engine's own time, "reading", runs from the app's request to the engine's first text."""
    stages, added = defaultdict(list), []
    for each in heard:
        spent = each.message["trace"]["stages"]
        added.append(each.first_token_seconds - spent["reading"] / 1000)
        for stage, milliseconds in spent.items():
            stages[stage].append(milliseconds)
    print(f"{case}: added {spread(added)}")
    print("  " + ", ".join(f"{stage} {median(ms):.0f} ms" for stage, ms in stages.items()))
