from chatapp.ops import heap


class Clock:
    """Each sleep passes with the next amount of work."""

    def __init__(self, *cpu_seconds):
        self.cpu_seconds = cpu_seconds
        self.sleeps = 0

    def sleep(self, _):
        self.sleeps += 1
        assert self.sleeps <= len(self.cpu_seconds)

    def process_time(self):
        return sum(self.cpu_seconds[: self.sleeps])


def test_the_heap_is_trimmed_only_in_a_lull_and_after_much_work(monkeypatch):
    clock = Clock(4, 0, 4, 4, 4, 0.01, 0, 2, 0, 9, 0)
    monkeypatch.setattr(heap, "time", clock)
    lulls = heap.idle_periods()
    assert [clock.sleeps for _ in zip(range(2), lulls, strict=False)] == [6, 11]
