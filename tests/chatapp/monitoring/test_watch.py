"""The schedule, the quality watch and alerts."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from chatapp.accounts.models import MailServer, User
from chatapp.base.jobs import schedule
from chatapp.base.jobs.models import Job
from chatapp.monitoring import jobs, questions, upkeep
from chatapp.monitoring.models import Alert, Check, Watch
from tests.support.panel import run_jobs
from tests.support.scripted_engine import Reply

LIMITS = {"hours": 24, "score_drop": 20, "speed_drop": 40}


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.got.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(self.server.status)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def hook(root):
    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        server.got, server.status = [], 200
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/s3cret"
        root.submit("alerts/settings/", webhook=url, disk_percent=90, by_mail="on")
        yield server
        server.shutdown()


def open_alerts():
    return sorted(Alert.objects.filter(ended_at=None).values_list("key", flat=True))


def check_now(root, model, says):
    model.background = says
    root.submit("quality/")
    run_jobs("monitoring.quality")


def test_a_repeating_job_waits_once_and_comes_again_after_it_ran_or_failed(root):
    schedule.plan()
    schedule.plan()
    looks = Job.objects.filter(name="monitoring.look")
    assert looks.get().due_at > looks.get().created_at + jobs.look.every / 2
    looks.update(due_at=looks.get().created_at)
    run_jobs("monitoring.look")
    assert not looks.exists()
    schedule.plan()
    looks.update(due_at=None, key="")
    schedule.plan()
    assert looks.exclude(due_at=None).count() == 1


def test_a_drop_in_score_is_told_once_in_every_way_and_ends_with_its_cause(root, model, hook):
    MailServer.objects.create(host="127.0.0.1", sender="hearth@example.com")
    User.objects.update(email="root@example.com")
    root.submit("quality/settings/", **LIMITS, questions="A? | Paris\r\n\r\nB? | Rome|Roma\r\n")
    check_now(root, model, "Paris/Roma")
    assert (Check.objects.get().score, open_alerts()) == (100, [])
    assert {request["priority"] for request in model.requests} == {100}
    jobs.check_quality()
    assert Check.objects.count() == 1  # it is not due yet

    for _ in range(3):
        check_now(root, model, "Paris/Romania")
    run_jobs("monitoring.webhook")
    text = "scripted answered 50% of the questions rightly, and usually 100%."
    assert hook.got == [{"text": f"Hearth: {text}", "alert": "score:scripted"}]
    assert Job.objects.filter(arguments__to="root@example.com").count() == 1
    assert text in root.read("dashboard/")
    assert "Paris/Romania" in root.read("quality/")

    check_now(root, model, "Rome/Paris")
    assert open_alerts() == []


def test_a_drop_in_speed_alerts_until_it_is_accepted(root, model):
    root.submit("quality/settings/", **LIMITS | {"speed_drop": 99}, questions="A? | Paris")
    slowly = Reply("It is in Paris.", delay=0.02)
    check_now(root, model, slowly)
    Check.objects.update(speed=1e9)
    check_now(root, model, slowly)
    assert open_alerts() == ["speed:scripted"]
    root.submit(f"quality/{Check.objects.latest('at').pk}/accept/")
    assert open_alerts() == []
    assert "1000000000" not in root.read("quality/").partition("<th>Usual")[2]


def test_an_engine_that_is_down_alerts(root, model):
    model.not_ready = "Out of order."
    jobs.check_quality()
    assert "Out of order." in root.read("alerts/")


def test_a_failed_job_alerts_without_its_errors_words_until_it_is_dealt_with(root):
    failed = Job.objects.create(name="turns.title", due_at=None, error="ValueError('private')")
    upkeep.check_jobs()
    assert open_alerts() == ["job:turns.title"]
    pages = root.read("alerts/") + root.read("jobs/job/")
    assert ("ValueError" in pages, "private'" in pages) == (True, False)
    root.submit("jobs/job/", action="try_again", _selected_action=failed.pk)
    assert Job.objects.get(pk=failed.pk).due_at
    assert open_alerts() == []


def test_a_filling_disk_alerts_and_does_not_flap(root, monkeypatch):
    seen = []
    for used in (89, 91, 89, 80):
        monkeypatch.setattr("shutil.disk_usage", lambda _, used=used: (100, used, 100 - used))
        upkeep.check_disk()
        seen.append(open_alerts())
    assert seen == [[], ["disk"], ["disk"], []]


def test_a_webhook_can_be_tried_and_its_address_is_never_shown(root, hook):
    assert "The webhook took the test." in root.submit("alerts/")
    hook.status = 404
    refused = root.submit("alerts/")
    assert "answered with status 404" in refused
    assert "s3cret" not in refused + root.read("alerts/settings/") + Watch.current().sealed_webhook
    assert "starts with http" in root.submit("alerts/settings/", webhook="ftp://x", disk_percent=9)


def test_questions_are_checked_and_answers_match_whole(root):
    page = root.submit("quality/settings/", **LIMITS, questions="A? | B\nNo answer |")
    assert "Line 2 needs a question" in page
    [question] = questions.parse("\ufeff12 + 7? | 19")
    replies = ["19.", "It is **19**", "190", "1.19", "19.5", "<think>19?</think>20"]
    assert [reply for reply in replies if question.is_answered_by(reply)] == replies[:2]
