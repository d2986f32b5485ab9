"""The short form of the drill: each fault once."""

from contextlib import closing, contextmanager

import pytest

from benchmarks.faults.disk import small_disk
from benchmarks.faults.drill import Drill
from benchmarks.faults.stacks import Embedded

pytestmark = pytest.mark.timeout(900)


@contextmanager
def one_round(kind, logs, **disk_options):
    with small_disk(**disk_options) as disk, kind(disk, logs) as stack:
        stack.start()
        with closing(Drill(stack, seed=1, people=3, longest=0.5)) as drill:
            for name in drill.shuffled():
                drill.inflict(name)
                assert drill.report.breaches == []
            report = drill.finish()
            assert report.breaches == []
            assert report.faults.keys() > stack.faults().keys()
            assert report.counts["uploads"] > 0
            yield drill


def test_hearth_up_keeps_its_promises_where_nothing_can_be_mounted(tmp_path):
    with one_round(Embedded, tmp_path, may_mount=False) as drill:
        assert not drill.report.exits
