import os
import sys

import pytest

from bootstrap import checks

PASS = [sys.executable, "-c", ""]


@pytest.fixture
def run_checks(tmp_path, monkeypatch, capfd):
    monkeypatch.setattr(checks, "install_programs", lambda: None)
    monkeypatch.setattr(checks, "run_quietly", lambda *command: None)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("PYTEST_ADDOPTS", "-p xdist.plugin -p no:cacheprovider")
    monkeypatch.setenv("PATH", "")
    (tmp_path / "pytest.ini").touch()
    (tmp_path / "test_it.py").write_text("def test_good(): pass\ndef test_bad(): assert False\n")

    def run(static, *words):
        monkeypatch.setattr(checks, "STATIC_CHECKS", static)
        status = checks.run_all([str(tmp_path), "--maxprocesses=1", *words])
        return status, capfd.readouterr().out.splitlines()

    return run


def test_every_failure_is_reported_and_pytest_has_the_last_word(run_checks):
    lint = [sys.executable, "-c", "raise SystemExit('unused import')"]
    status, lines = run_checks({"lint": lint, "fine": PASS, "absent": ["no-such-program"]})
    assert status == 1
    assert "unused import" in lines
    assert lines[-2] == "FAILED CHECKS: lint, absent, pytest"
    assert "1 failed, 1 passed" in lines[-1]


def test_a_check_runs_while_pytest_does(run_checks, tmp_path):
    """Either end of a named pipe waits for the other."""
    os.mkfifo(pipe := tmp_path / "pipe")
    (tmp_path / "test_it.py").write_text(f"def test_good(): open({str(pipe)!r}).close()")
    status, _ = run_checks({"beside": [sys.executable, "-c", f"open({str(pipe)!r}, 'w')"]})
    assert status == 0


def test_extra_words_go_to_pytest(run_checks):
    status, lines = run_checks({"fine": PASS}, "-k", "good")
    assert status == 0
    assert " 1 passed in " in lines[-1]
