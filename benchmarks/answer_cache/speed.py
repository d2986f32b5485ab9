"""How long a hit takes in a whole Hearth."""

import sys
import time
from collections.abc import Sequence

from benchmarks.history.app import App

_TIMED = 10


def time_hits(app: App, questions: Sequence[str]) -> list[float]:
    """In ms, from sending a question again until its text has been read back over HTTP."""
    times = []
    for question in questions:
        _ask(app, question)
        app.wait_until_idle()
        elapsed, from_cache = _ask(app, question)
        times += [elapsed] * from_cache
        if len(times) == _TIMED:
            break
    if not times:
        sys.exit("No question was answered from the cache.")
    return times


def _ask(app: App, question: str) -> tuple[float, bool]:
    chat = app.call("POST", "conversations")["id"]
    start = time.monotonic()
    sent = app.call("POST", f"conversations/{chat}/messages", content=question, max_tokens=300)
    first_text = None
    while True:
        reply = app.call("GET", f"messages/{sent['reply_id']}")
        if first_text is None and reply["content"]:
            first_text = 1000 * (time.monotonic() - start)
        if reply["status"] not in ("queued", "streaming"):
            return first_text or 0, bool(reply["trace"] and reply["trace"]["from_cache"])
        time.sleep(0.1 if first_text else 0.01)
