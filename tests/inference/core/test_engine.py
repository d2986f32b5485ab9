import queue
import threading

import pytest

from inference.engine import Engine
from inference.options import EngineOptions
from inference.request import IDLE_PRIORITY, ContextLengthError, Output, QueueFullError, Request


@pytest.fixture
def engine(tiny):
    engine = Engine(EngineOptions(tiny, kv_tokens=256, max_running=1, max_queued=2, cache_dir=tiny))
    yield engine
    engine.close()


def start(engine, request):
    """Returns a function that waits for the last output."""
    events = queue.Queue()
    engine.submit([request], events.put)

    def last():
        outputs = iter(lambda: events.get(timeout=60), None)
        return next(each for each in outputs if isinstance(each, Output) and each.finish_reason)

    return last


@pytest.fixture
def held(engine):
    """Keeps the engine inside its first request until released."""
    release = threading.Event()
    cancel = engine.submit([Request([1], 200)], lambda event: release.wait(60))
    yield lambda: (cancel(), release.set())
    release.set()


def test_what_fits_the_context_but_not_the_pool_is_refused_and_the_next_is_served(engine):
    with pytest.raises(ContextLengthError, match="KV pool holds 256"):
        start(engine, Request([1] * 250, 7))
    assert start(engine, Request([1] * 250, 6))().finish_reason == "length"


def test_a_full_queue_refuses_until_a_place_is_free(engine, held):
    waiting = [start(engine, Request([2], 2)) for _ in range(2)]
    with pytest.raises(QueueFullError):
        start(engine, Request([3], 2))
    held()
    waiting.append(start(engine, Request([3], 2)))
    assert [last().finish_reason for last in waiting] == ["length"] * 3


@pytest.mark.parametrize(("filling", "urgent"), [(IDLE_PRIORITY, 5), (5, 0)])
def test_idle_work_and_batches_never_fill_the_queue_for_others(engine, held, filling, urgent):
    for _ in range(2):
        start(engine, Request([2], 2, priority=filling))
    with pytest.raises(QueueFullError):
        start(engine, Request([2], 2, priority=filling))
    last = start(engine, Request([3], 2, priority=urgent))
    held()
    assert last().finish_reason == "length"


def test_a_listener_that_raises_ends_only_its_own_request(engine):
    calls = []
    engine.submit([Request([1], 200)], lambda event: (calls.append(event), 1 / 0))
    assert start(engine, Request([2], 2))().finish_reason == "length"
    assert len(calls) <= 2


def test_closing_fails_what_is_unfinished(engine, held, monkeypatch):
    last, join = start(engine, Request([1], 250)), engine._thread.join
    # Held until it has been told to close, or it might finish first.
    monkeypatch.setattr(engine._thread, "join", lambda: (held(), join()))
    engine.close()
    assert "shutting down" in last().error
