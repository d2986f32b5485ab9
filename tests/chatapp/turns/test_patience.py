"""Parts on an engine that never gets to their priority."""

import asyncio

from chatapp.turns.piecework import patience


def test_starved_parts_take_turns_at_the_replys_priority(monkeypatch):
    monkeypatch.setattr(patience, "SECONDS", 0)
    served = []

    async def ask(priority, _):
        if priority == 9:
            await asyncio.Event().wait()
        served.append("begun")
        await asyncio.sleep(0)
        served.append("ended")
        return priority

    async def three():
        shared = patience.Patience(1)
        return await asyncio.gather(*(shared.run(ask) for _ in range(3)))

    assert (asyncio.run(three()), served) == ([1, 1, 1], ["begun", "ended"] * 3)
