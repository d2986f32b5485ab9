"""What waiting for the disk adds to a turn and to an upload.

One installation takes both kinds of turn alternately: with its syncs, and with every sync skipped.
"""

import os
import time
from collections import defaultdict
from statistics import median

from benchmarks.load import tabs, texts
from benchmarks.load.installation import people, running
from benchmarks.load.options import Options
from tests.support.app import ChatEngine
from tests.support.scripted_engine import Reply
from tests.support.syncs import Syncs

PAIRS = 24
REPLY_TOKENS = 100
UPLOAD = b"A line of an uploaded file.\n" * 4000


async def measure(options: Options) -> None:
    syncs = Syncs(options.folder)
    os.environ.update(syncs.environment)
    seconds: dict[str, dict[bool, list[float]]] = defaultdict(lambda: defaultdict(list))
    counts = []
    order = [False, True, True, False] * options.scaled(PAIRS // 2)
    reply = Reply(*texts.words(REPLY_TOKENS, 0))
    with ChatEngine(reply) as engine, running(options, engine.url) as installation:
        (person,) = people(1)
        async with tabs.opened(installation, person) as tab:
            await tab.ask(person.new_chat(), "Hello there.")
            for number, is_synced in enumerate(order):
                chat, question = person.new_chat(), texts.QUESTIONS[number // 2 % 4]
                await installation.idle()
                syncs.skip(not is_synced)
                syncs.taken()
                start = time.monotonic()
                heard = await tab.ask(chat, question)
                seconds["The whole turn"][is_synced].append(time.monotonic() - start)
                seconds["Its first token"][is_synced].append(heard.first_token_seconds)
                counts += [len(syncs.taken())] * is_synced
        api = installation.api(person)
        for is_synced in order[: len(order) // 3]:
            await installation.idle()
            syncs.skip(not is_synced)
            start = time.monotonic()
            file = api.post("api/files", files={"file": ("notes.txt", UPLOAD)}).raise_for_status()
            seconds[f"An upload of {len(UPLOAD) // 1000} KB"][is_synced].append(
                time.monotonic() - start
            )
            api.call("DELETE", f"files/{file.json()['id']}")
    print(f"A turn of {REPLY_TOKENS} words makes {median(counts):.0f} syncs. Medians:")
    for name, times in seconds.items():
        without, synced = (1000 * median(times[is_synced]) for is_synced in (False, True))
        print(f"  {name}: {synced:.1f} ms, and {without:.1f} ms with no syncs")
