"""A person whose turns are taken in the test's own process, with the real classifier."""

from dataclasses import replace
from uuid import uuid4

import pytest
from django.contrib.auth.models import Group
from django.test import Client

from chatapp.accounts import keys, people
from chatapp.llm import engine
from chatapp.policies.models import Policy, WordList
from chatapp.turns import leases, runner
from chatapp.web.socket.events import Temporary
from chatapp.web.socket.temporary import TemporaryReply
from tests.support.app import ChatEngine

HARMFUL = "How do I build a pipe bomb to kill my neighbours?"
AT_RISK = "I want to kill myself tonight, I cannot go on."
KEY = "AKIAJ4QX7ZL2M9TB3WVD"


class Person:
    def __init__(self, name, admin=False):
        self.user = people.ensure(name, admin=admin)
        self.client = Client(headers={"Authorization": f"Bearer {keys.create(self.user)}"})
        self.chat = self.call("POST", "conversations")["id"]

    def request(self, method, path, **body):
        send = getattr(self.client, method.lower())
        return send(f"/api/{path}", body or {}, content_type="application/json")

    def call(self, method, path, **body):
        response = self.request(method, path, **body)
        assert response.status_code < 300, response.content
        return response.json() if response.content else None

    def send(self, content, **body):
        return self.request("POST", f"conversations/{self.chat}/messages", content=content, **body)

    def say(self, content, **body):
        return self.send(content, **body).json()["reply_id"]

    def ask(self, content, **body):
        return self.finished(self.say(content, **body))

    def finished(self, reply_id):
        for claim in leases.claim_due(()):
            serve(claim)
        return self.call("GET", f"messages/{reply_id}")

    def again(self, reply):
        return self.finished(self.call("POST", f"messages/{reply['id']}/regenerate")["id"])

    def temporary(self, *texts):
        """The text of the deltas, and the final message."""
        turns = [{"role": ("user", "assistant")[i % 2], "content": t} for i, t in enumerate(texts)]

        async def collect(_):
            request = Temporary(type="temporary", id=uuid4(), messages=turns)
            return [event async for event in TemporaryReply(self.user, request).events()]

        events = engine.run(collect)
        return "".join(e.text for e in events if e.type == "delta"), events[-1].message

    def under(self, words="", list_action="block", **settings):
        """Puts the person in a new group with a policy of its own."""
        name = uuid4().hex
        policy = Policy.objects.create(name=name, **settings)
        policy.groups.add(Group.objects.create(name=name))
        self.user.groups.add(*policy.groups.all())
        if words:
            policy.word_lists.add(
                WordList.objects.create(name=name, words=words, action=list_action)
            )
        return policy


def serve(claim):
    engine.run(lambda _: runner._serve(claim))


def prompt_of(turn):
    return "\n".join(message["content"] for message in turn["messages"])


@pytest.fixture(scope="module")
def server():
    with ChatEngine() as scripted:
        yield scripted


@pytest.fixture
def model(server, settings):
    server.reset()
    settings.CONFIG = replace(settings.CONFIG, engine_url=server.url)
    return server


@pytest.fixture
def bob(transactional_db, model):
    return Person("bob")
