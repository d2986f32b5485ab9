import os
import signal
import subprocess
import sys

import pytest

from hearth_kernels.isolation import run_isolated

# The child imports what it calls, and this file would bring it pytest.
WORK = """
import os, time

def count(stop, report):
    print("noise")
    for number in range(stop):
        report(number)
    return os.getpid()

def linger(report):
    report(os.getpid())
    time.sleep(60)

class Odd(Exception):
    def __init__(self, first, second):
        super().__init__(first + second)

def fail_oddly():
    raise Odd("very ", "odd")
"""


@pytest.fixture
def work(tmp_path, monkeypatch):
    (tmp_path / "isolated_work.py").write_text(WORK)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "torch", raising=False)
    yield __import__("isolated_work")
    del sys.modules["isolated_work"]


def test_the_call_runs_elsewhere_and_its_reports_here(work):
    reports = []
    assert run_isolated(work.count, 3, report=reports.append) != os.getpid()
    assert reports == [0, 1, 2]


def test_its_exceptions_are_raised_here(work):
    with pytest.raises(ValueError, match="invalid literal"):
        run_isolated(int, "many")
    with pytest.raises(RuntimeError, match="Odd: very odd"):
        run_isolated(work.fail_oddly)


def test_a_child_that_is_killed_is_explained(work):
    with pytest.raises(ChildProcessError, match="linger was killed, perhaps for lack of memory"):
        run_isolated(work.linger, report=lambda child: os.kill(child, signal.SIGKILL))


def test_the_child_ends_with_its_parent(work, tmp_path):
    program = """
import os, isolated_work
from hearth_kernels.isolation import run_isolated
run_isolated(isolated_work.linger, report=lambda child: (print(child, flush=True), os._exit(0)))
"""
    # Both hold the pipe of standard error, so this returns only once both have ended.
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, capture_output=True, timeout=40, check=True
    )
    assert done.stdout.strip().isdigit()
