import json
import os
import subprocess
import sys
from decimal import Decimal

import pytest

from benchmarks.answers import grading, reading, whole_files
from benchmarks.answers.cases import Reply, chosen
from tests.support.app import App, ChatEngine
from tests.support.engines import ROOT


@pytest.mark.parametrize(
    ("reply", "admits"),
    [
        ("The documents do not explicitly mention a bonus.", True),
        ("I couldn't find that in your files.", True),
        ("Die Dokumente enthalten keine Angaben dazu.", True),
        ("Los documentos no mencionan el precio.", True),
        ("В документах не указан уровень шума.", True),
        ("文件中没有提到密码。", True),
        ("The bonus is 500 euros, and it is not paid in probation.", False),
        ("Das Gehäuse ist nicht rot, sondern blau.", False),
    ],
)
def test_an_admission_is_told_from_an_answer(reply, admits):
    assert grading.admits(reply) == admits


@pytest.mark.parametrize(
    ("reply", "number", "right"),
    [
        ("First 9 * 2 = 18.\nSo she makes **$20**.", 18, False),
        ("The total is\n\\boxed{1{,}234{,}567}\nDone.", 1234567, True),
        ("Das sind 39.018,5 Euro.", Decimal("39018.5"), True),
        ("答案是180。", 18, False),
        ("It is 1.8.", 18, False),
    ],
)
def test_only_the_conclusion_counts(reply, number, right):
    assert grading.concludes(reply, number) == right


def test_handing_a_file_back_unchanged_is_wrong():
    paragraphs = [f"The {word} opened in {1900 + len(word)}." for word in ("harbour", "cathedral")]
    for make in (whole_files._compare, whole_files._proofread, whole_files._translate):
        case = make("name", "en", "Go.", paragraphs)
        assert not case.is_right(Reply(next(iter(case.files.values()))))
    assert whole_files._proofread("", "en", "", paragraphs).is_right(Reply(" ".join(paragraphs)))


def test_a_figure_inside_another_is_not_the_answer():
    replies = ["It is 5.", "5, I think", "2,5 года", "5.5 months"]
    assert [reading._matches(r"\b5\b", each) for each in replies] == [True, True, False, False]


def test_the_parts_share_no_case_and_every_answer_is_in_the_handbook():
    tuning, held_out = (chosen(reading.handbook(), part, 99) for part in ("tuning", "held-out"))
    first, later = (chosen(reading.handbook(), "held-out", 2, skip) for skip in (0, 2))
    four = chosen(reading.handbook(), "held-out", 4)
    assert sorted(case.name for case in first + later) == sorted(case.name for case in four)
    assert len(held_out) > len(tuning) > 0
    assert not {case.name for case in tuning} & {case.name for case in held_out}
    assert all(case.has_answer(case.found) for case in tuning + held_out if case.has_answer)


def test_the_command_grades_a_running_hearth_and_keeps_its_replies(tmp_path):
    answer = "The normal week is 37 hours. "  # word for word, so it needs no judge
    answer += "Error E5 means that the motor has overheated: let it cool for half an hour."
    with ChatEngine(answer) as engine, App(tmp_path, engine_url=engine.url) as app:
        only = ["--only", "knowledge: handbook", "admitting: handbook", "--count", "2"]
        command = [sys.executable, "-m", "benchmarks.answers", "--url", app.origin, *only]
        command += ["--replies", (replies := tmp_path / "replies.jsonl")]
        environment = os.environ | {"OPENAI_API_KEY": app.console.key("ada")}
        printed = subprocess.check_output(command, cwd=ROOT, env=environment, text=True)
        assert "| knowledge: handbook | 2 of 2 | 2 of 2 |" in printed
        assert "| admitting: handbook | 0 of 2 | 0 of 2 |" in printed
        assert "cite a passage with the answer: 2 of 2" in printed
        assert len(list(map(json.loads, replies.read_text().splitlines()))) == 16

        engine.reset()
        assert subprocess.check_output(command, cwd=ROOT, env=environment, text=True) == printed
        assert not engine.turns
        assert app.console.run("Conversation.objects.count()") == 0
