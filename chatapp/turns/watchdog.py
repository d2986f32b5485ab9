"""The last bound on a turn's waits, for those that have no shorter one of their own."""

import asyncio

from chatapp.conversations.models import Status
from chatapp.turns.buffer import Progress, ReplyBuffer

LONGEST_SECONDS = 1800.0
_LOOKS = 60

_WAITED_FOR = {
    "loading": "the model to load",
    "files": "your files to be read",
    "queue": "its place in the queue",
}


async def watch(buffer: ReplyBuffer) -> None:
    """Fail a reply that has neither grown nor had news of its wait for too long."""
    seen, looks = _state(buffer.progress), 0
    while looks < _LOOKS:
        await asyncio.sleep(LONGEST_SECONDS / _LOOKS)
        now = _state(buffer.progress)
        # A tool has its own limit, and a person may take their time to approve a call.
        is_excused = any(step.is_open for step in buffer.progress.steps)
        seen, looks = now, 0 if now != seen or is_excused else looks + 1
    waiting = buffer.progress.waiting
    what = _WAITED_FOR.get(waiting.reason if waiting else "", "an answer")
    last = f" The last news was: {waiting.detail}." if waiting and waiting.detail else ""
    buffer.end(Status.FAILED, error=f"This reply waited half an hour for {what}.{last}")


def _state(progress: Progress) -> object:
    return len(progress.raw), progress.steps, progress.waiting
