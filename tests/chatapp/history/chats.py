"""Conversations that go through the history stage, with its jobs run when a test says so."""

from dataclasses import replace

import pytest
from django.test import Client

from chatapp.accounts import keys
from chatapp.accounts.models import User
from chatapp.base.jobs import execution
from chatapp.conversations.models import Conversation
from chatapp.conversations.values import ReplySettings
from chatapp.history import building
from chatapp.llm import embedder
from chatapp.llm import engine as app_engine
from chatapp.llm.cards import ModelCard
from chatapp.turns.request import TurnRequest
from retrieval.embedder import Embedder, EmbedderUnavailableError
from tests.support.scripted_engine import ScriptedEngine

MODEL = ModelCard("scripted", 1024)
REPLY = "It is so, and we can say a lot on it. " * 7  # About nine turns fill the context.


class Chat:
    def __init__(self, user):
        self.user = user
        self.conversation = Conversation.objects.create(owner=user)
        self.api = Client(headers={"Authorization": f"Bearer {keys.create(user)}"})

    def add(self, role, content, **fields):
        parent = self.conversation.leaf
        depth = parent.depth + 1 if parent else 0
        self.go_to(
            self.conversation.messages.create(
                role=role, content=content, parent=parent, depth=depth, **fields
            )
        )
        return self.conversation.leaf

    def go_to(self, message):
        self.conversation.leaf = message
        self.conversation.save()

    def prompt(self, leaf=None, unsaved=(), warming=False):
        leaf = None if unsaved else leaf or self.conversation.leaf
        turn = TurnRequest(self.user, ReplySettings(), self.user.instructions, leaf, unsaved)
        request = turn.prompt_request(MODEL, warming=warming)
        return app_engine.run(lambda _: building.build_prompt(request))

    def say(self, content, reply=REPLY):
        """One whole turn. Returns its prompt."""
        self.add("user", content)
        prompt = self.prompt()
        trace = {"prompt_tokens": prompt.tokens, "completion_tokens": len(reply.split())}
        building.reply_finished(self.add("assistant", reply, trace=trace), MODEL)
        return prompt

    def chatter(self, turns, jobs=False):
        prompts = []
        for _ in range(turns):
            prompts.append(self.say(f"Why is number {self.conversation.messages.count()} nice?"))
            if jobs:
                run_jobs()
        return prompts

    def marks(self):
        path = f"/api/conversations/{self.conversation.id}/compactions"
        return self.api.get(path).json()["items"]


def run_jobs():
    while job := execution.due().first():
        execution.execute(job.pk)
    assert not execution.Job.objects.exclude(error="").values_list("error")


def text_of(prompt):
    return "\n".join(message.content for message in prompt.messages)


def extends(later, earlier):
    return list(later.messages[: len(earlier.messages)]) == list(earlier.messages)


@pytest.fixture(scope="module")
def server():
    with ScriptedEngine("They spoke of numbers.", context=MODEL.context_length) as scripted:
        yield scripted


@pytest.fixture
def engine(server, settings):
    server.reset()
    settings.CONFIG = replace(settings.CONFIG, engine_url=server.url)
    return server


class Unavailable(Embedder):
    def _loaded(self):
        raise EmbedderUnavailableError("There is no network.")


@pytest.fixture
def chat(transactional_db, engine, monkeypatch):
    """Without an embedder, as on a machine that cannot download one."""
    monkeypatch.setattr(embedder, "default", Unavailable())
    return Chat(User.objects.create(username="owner"))
