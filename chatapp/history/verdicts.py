"""Asking the judge which statements are lasting facts, when there is no room for them all."""

import asyncio
from contextlib import suppress

from chatapp.history import statements
from chatapp.history.statements import Statement, Verdicts
from chatapp.judge.judging import Judge
from chatapp.judge.questions.lasting import QUESTION
from chatapp.llm.engine import IDLE_PRIORITY

_MOST = 64  # for one compaction
_SECONDS = 90  # A busy engine never gets to idle work, and the compaction must not wait for good.


async def gather(judge: Judge, said: list[Statement], known: Verdicts, tokens: int) -> Verdicts:
    """Those that are known, and as many more as the judge gives in time."""
    verdicts = {each.key: known[each.key] for each in said if each.key in known}
    if statements.all_fit(said, tokens):
        return verdicts
    unjudged = [each for each in said if each.key not in verdicts]
    with suppress(TimeoutError):
        async with asyncio.timeout(_SECONDS):
            for each in sorted(unjudged, key=lambda each: -each.worth)[:_MOST]:
                verdict = await judge.decide(
                    QUESTION, {"message": each.text}, priority=IDLE_PRIORITY
                )
                if verdict is None:
                    break
                verdicts[each.key] = verdict
    return verdicts
