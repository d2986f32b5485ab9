import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from bootstrap import SetupError, steps
from bootstrap.terminal import run_quietly


class Project:
    """One step, which copies a source file and counts its runs."""

    def __init__(self, folder):
        self.folder = folder
        self.source, self.product = folder / "src" / "a.txt", folder / "product"
        self.source.parent.mkdir()
        self.source.write_text("one")
        self.runs = 0
        self.step = steps.Step(
            "copy", "Copying", self.copy, inputs=[self.source.parent], made=self.product.exists
        )

    def copy(self):
        self.runs += 1
        self.product.write_text(self.source.read_text())

    def set_up(self, **changes):
        step = replace(self.step, **changes)
        steps.bring_up_to_date([step], self.folder / "stamps", self.folder / "lock")


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def test_a_finished_step_is_silent_and_asks_for_no_tool(project, capsys):
    project.set_up()
    assert capsys.readouterr() == ("", "Copying\n")
    project.source.touch()
    project.set_up(needs=[lambda: "a compiler"])
    assert project.runs == 1
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(
    "change",
    [
        lambda project: project.source.write_text("two"),
        lambda project: project.source.with_name("new.txt").touch(),
        lambda project: project.product.unlink(),
    ],
    ids=["edited input", "new input", "deleted result"],
)
def test_a_stale_step_runs_again(project, change):
    project.set_up()
    change(project)
    project.set_up()
    assert project.runs == 2


def test_an_interrupted_step_runs_again_even_if_its_input_is_changed_back(project):
    def half_copy():
        project.product.write_text("t")
        raise KeyboardInterrupt

    project.set_up()
    project.source.write_text("two")
    with pytest.raises(KeyboardInterrupt):
        project.set_up(action=half_copy)
    project.source.write_text("one")
    project.set_up()
    assert project.product.read_text() == "one"


def test_a_second_start_waits_for_the_first_and_repeats_nothing(project, monkeypatch):
    waiting = threading.Event()
    monkeypatch.setattr(steps, "say", lambda message: "Waiting" in message and waiting.set())

    def copy_once_the_other_waits():
        assert waiting.wait(60)
        project.copy()

    with ThreadPoolExecutor() as pool:
        for start in [pool.submit(project.set_up, action=copy_once_the_other_waits) for _ in "ab"]:
            start.result()
    assert project.runs == 1


def test_a_failing_program_shows_its_output():
    with pytest.raises(SetupError, match=r"(?s)^42\n.*status 3"):
        run_quietly(sys.executable, "-c", "print(6 * 7); raise SystemExit(3)")
