"""Rules for the whole suite. `tests/environment.py` has already isolated its settings."""

import os

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers
from xdist.scheduler import LoadFileScheduling

# Every run tries the same examples, unless pytest gets `--hypothesis-profile=long`.
settings.register_profile(
    "busy",
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.register_profile("long", settings.get_profile("busy"), derandomize=False)
settings.load_profile("busy")

# Hypothesis would also draw the constants of whichever modules other tests have imported.
_NO_CONSTANTS = providers.Constants()
providers._get_local_constants = lambda: _NO_CONSTANTS


def pytest_addoption(parser):
    about = "hold up the browser's requests by up to MS each way, to find races"
    parser.addoption("--lag", type=int, default=0, metavar="MS", help=about)


# These have the longest files. A worker that took one last would keep the others waiting.
_FIRST = ("tests/faults/", "tests/packaging/", "tests/kernels/", "tests/chatapp/strangers/")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    if hasattr(config, "workerinput"):
        items.sort(key=lambda item: not item.nodeid.startswith(_FIRST))


class _Scheduling(LoadFileScheduling):
    """One worker takes all the tests on PostgreSQL and Celery, so that only it starts those."""

    def _split_scope(self, nodeid):
        return "services" if "[services" in nodeid else super()._split_scope(nodeid)


def pytest_xdist_make_scheduler(config, log):
    return _Scheduling(config, log) if config.getvalue("dist") == "loadfile" else None


def fail_skip_in_ci(report):
    """A skip means that something is missing from the machine, and CI must have everything.

    Only tests marked `hardware` may skip there: no script can install an instruction set.
    """
    expected = hasattr(report, "wasxfail") or "hardware" in report.keywords
    if os.environ.get("CI") and report.skipped and not expected:
        _file, _line, reason = report.longrepr
        report.outcome = "failed"
        report.longrepr = f"A skip is a failure in CI. {reason}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return fail_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    report = yield
    report.keywords = {}
    return fail_skip_in_ci(report)
