"""The dashboard, /metrics, the logs and the training data."""

import json
import logging
import re
from datetime import timedelta

import pytest
from asgiref.sync import async_to_sync
from django.test import Client
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from chatapp.accounts import keys, people
from chatapp.base.logs import JsonFormatter, TextFormatter
from chatapp.conversations.models import Conversation, Message
from chatapp.monitoring import ratings
from chatapp.monitoring.models import Sample
from chatapp.plans.models import UsageEvent
from chatapp.policies.models import Block, Case
from inference.client import BadRequestError, UnavailableError


@pytest.fixture
def usage(root):
    ada = people.ensure("ada")
    reply = {"user": ada, "kind": "turn", "outcome": "complete", "model": 'a"b'}
    tokens = {"prompt_tokens": 100, "cached_tokens": 25, "completion_tokens": 10}
    UsageEvent.objects.bulk_create(
        UsageEvent(
            **reply, **tokens, first_token_ms=10 * n, tokens_per_second=n, context_use=n / 100
        )
        for n in range(1, 101)
    )
    UsageEvent.objects.create(**reply, **tokens, from_cache=True, first_token_ms=9000)
    UsageEvent.objects.create(**reply, **tokens, at=timezone.now() - timedelta(days=3))
    Sample.objects.create(model='a"b', running=2, queued=7, kv_use=0.5)
    Block.objects.create(user=ada, kind="message", category="hate")
    Case.objects.create(user=ada, kind="message", action="flag", category="hate")
    rate(say(Conversation.objects.create(owner=ada), "Hi", "Hello")[-1], "up")


def say(conversation, *texts, parent=None, **last):
    messages = []
    for index, text in enumerate(texts):
        role = "assistant" if parent and parent.role == "user" else "user"
        columns = {"role": role, "content": text} | (last if index == len(texts) - 1 else {})
        parent = Message.objects.create(conversation=conversation, parent=parent, **columns)
        messages.append(parent)
    return messages


def rate(reply, rating):
    ratings.rate(reply.conversation.owner, reply.id, rating, "")


def charts(root, **query):
    page = root.read("dashboard/", **query)
    drawn = json.loads(re.search(r'id="drawn"[^>]*>(.*?)</script>', page).group(1))
    return {chart["title"]: chart for chart in drawn["charts"]}


def scrape(key):
    return Client().get("/metrics", headers={"Authorization": f"Bearer {key}"})


def test_the_dashboard_gives_the_periods_figures(root, usage):
    day = charts(root)
    assert {title: chart["headline"] for title, chart in day.items()} == {
        "Replies": "101, of which 0 failed",
        "Model failures": "0, of which 0 went to a fallback",
        "Time to first token": "p50 0.50 s · p99 0.99 s",
        "Speed": "p50 51 tokens/s · p99 2 tokens/s",
        "Queue": "most waiting 7",
        "KV cache use": "peak 50%",
        "Cache hits": "prompts 25% · answers 1%",
        "Context use": "p50 50% · p99 99%",
        "Blocks": "1, on all models",
        "Feedback": "1 up · 0 down",
    }
    assert sum(day["Replies"]["series"]["Ended"][-2:]) == 101
    assert "<td>ada</td><td>101</td><td>10,000</td><td>1,000</td>" in root.read("dashboard/")
    assert charts(root, period="week")["Replies"]["headline"].startswith("102")
    assert charts(root, period="?", model="other")["Speed"]["headline"] == "p50 – · p99 –"


def test_metrics_give_the_same_to_the_token_and_to_admins_alone(root, usage):
    def new_token():
        return re.search(r"hearth-metrics-[\w-]+", root.submit("dashboard/metrics/")).group()

    assert scrape("").status_code == Client().get("/metrics").status_code == 401
    replaced, token = new_token(), new_token()
    for key in (replaced, keys.create(people.ensure("ada"))):
        assert scrape(key).status_code == 401
    assert scrape(keys.create(people.ensure("root"))).status_code == 200
    as_key = Client().get("/api/conversations", headers={"Authorization": f"Bearer {token}"})
    assert as_key.status_code == 401

    families = text_string_to_metric_families(scrape(token).text)
    read = {(s.name, *sorted(s.labels.values())): s.value for f in families for s in f.samples}
    assert read["hearth_first_token_seconds", "0.99", "24h", 'a"b'] == 0.99
    assert read["hearth_user_tokens", "24h", "ada", "completion"] == 1000
    assert read["hearth_blocks", "24h", "hate"] == read["hearth_feedback", "24h", "up"] == 1


@pytest.mark.parametrize("formatter", [JsonFormatter(), TextFormatter()])
def test_an_error_that_quotes_a_message_is_logged_without_it(formatter, caplog):
    logger, private = logging.getLogger("chatapp.test"), "my diagnosis"
    try:
        try:
            int(private)
        except ValueError as error:
            raise BadRequestError(f"Cannot read {private}") from error
    except BadRequestError as error:
        down = UnavailableError("It is down.")
        logger.exception("%r and %s", error, down, extra={"tokens": 5, "body": [private]})
    line = formatter.format(caplog.records[0])
    assert private not in line
    for kept in ("BadRequestError and UnavailableError: It is down.", "ValueError", "int(private)"):
        assert kept in line
    if isinstance(formatter, JsonFormatter):
        assert json.loads(line)["tokens"] == 5


def test_rated_replies_are_exported_while_their_owner_allows_it(root):
    def export(name):
        response = root.client.post("/admin/training/", {"format": name})

        async def read():
            return b"".join([chunk async for chunk in response.streaming_content])

        return [json.loads(line) for line in async_to_sync(read)().decode().splitlines()]

    def allow(enabled):
        key = {"Authorization": f"Bearer {keys.create(ada)}"}
        body = {"enabled": enabled}
        Client(headers=key).patch("/api/account/training", body, content_type="application/json")
        assert Client(headers=key).get("/api/account/training").json() == body

    ada, eve = people.ensure("ada"), people.ensure("eve")
    rate(say(Conversation.objects.create(owner=eve), "Mine", "Private")[-1], "up")
    chat = Conversation.objects.create(owner=ada)
    [blocked] = say(chat, "Forbidden", status="blocked")
    *_, question, good = say(chat, "", "Tea\u2028or café?", "Tea.", parent=blocked)
    rate(good, "up")
    rate(say(chat, "Soup.", parent=question)[0], "down")
    rate(say(chat, "Te", parent=question, status="stopped")[0], "up")
    say(chat, "Unrated.", parent=question)
    assert export("fine-tuning") == []

    allow(True)
    prompt = [{"role": "user", "content": "Tea\u2028or café?"}]
    tea, soup = ([{"role": "assistant", "content": text}] for text in ("Tea.", "Soup."))
    assert export("fine-tuning") == [{"messages": prompt + tea}]
    assert export("preferences") == [{"prompt": prompt, "chosen": tea, "rejected": soup}]
    allow(False)
    assert export("fine-tuning") == export("preferences") == []
