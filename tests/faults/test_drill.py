"""The short form of the drill: each fault once on each stack. Then each check is made to fail."""

import sys
from contextlib import closing, contextmanager

import pytest

from benchmarks.faults.disk import small_disk
from benchmarks.faults.drill import Drill
from benchmarks.faults.stacks import Embedded, Services
from tests.support.console import Console

pytestmark = pytest.mark.timeout(900)

LEAKY_ENGINE = """
import sys
from inference.cache.pool import BlockPool
from inference.server.command import main
release = BlockPool.release
BlockPool.release = lambda pool, blocks: release(pool, list(blocks)[1:])
main(sys.argv[1:])
"""


@pytest.fixture(autouse=True)
def short_prompts(monkeypatch):
    """The engine reads each person's files again after every restart, and this bounds them."""
    monkeypatch.setenv("HEARTH_CONTEXT", "2048")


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


def test_the_services_keep_their_promises_and_a_broken_one_is_noticed(tmp_path):
    with one_round(Services, tmp_path) as drill:
        assert drill.report.exits.keys() <= {"postgresql"}  # which stops when its disk is full
        with closing(Console(drill.stack.app)) as console:
            each_breach_of_the_data_is_noticed(drill, console)
        a_leak_is_noticed(drill)


def each_breach_of_the_data_is_noticed(drill, console):
    first, second = (person.ledger for person in drill.people[:2])
    exchange = first.exchanges[0]
    message, reply = (f"Message.objects.filter(id={k!r})" for k in (exchange.id, exchange.reply_id))
    theirs = f"Message.objects.filter(id={second.exchanges[0].reply_id!r})"
    copy = f"copy = {message}.get(); copy.id = '{'0' * 32}'; copy.save(force_insert=True); 0"
    damage = {
        "doubled": copy,
        "stuck": f"{reply}.update(status='streaming')",
        "strayed": f"{theirs}.update(error={exchange.content!r})",
        "lost": f"{message}.update(content='')",
    }
    noticed = set()
    for invariant, code in damage.items():
        console.run(code)
        found = {breach.invariant for breach in drill.inspect()}
        assert found - noticed == {invariant}
        noticed = found


def a_leak_is_noticed(drill):
    engine = drill.stack.parts["engine"]
    model = drill.stack.app.environment["HEARTH_MODEL"]
    flags = [f"--model={model}", "--threads=1", engine.command[-1]]
    engine.kill()
    engine.command = [sys.executable, "-c", LEAKY_ENGINE, *flags]
    engine.start()
    drill.inflict("sockets")
    drill.settle()
    assert [breach.invariant for breach in drill.report.breaches] == ["leaked"]
