import logging
from dataclasses import replace

import pytest

from chatapp.conversations.values import ReplySettings
from chatapp.deletion import conversations
from chatapp.history import building
from chatapp.history.models import Compaction
from chatapp.llm import engine as app_engine
from chatapp.turns import warming
from chatapp.turns.request import request_for
from tests.chatapp.transfer.exports import bring_in, chain


@pytest.mark.parametrize("then", ["nothing", "deleted"])
def test_warming_gives_up_quietly_on_a_chat_deleted_meanwhile(
    chat, engine, monkeypatch, caplog, then
):
    bring_in(chat.user, [chain(400)])
    long = chat.user.conversations.get(source_id="chatgpt:long")
    turn = replace(request_for(chat.user, long, ReplySettings()), leaf=long.leaf)
    store = building._store

    def late(*arguments):
        if then == "deleted":
            conversations.delete_conversation(chat.user, long.id)
        store(*arguments)

    monkeypatch.setattr(building, "_store", late)
    with caplog.at_level(logging.INFO, warming.logger.name):
        app_engine.run(lambda _: warming._read(turn))

    gave_up = then == "deleted"
    assert ("The cache was not warmed" in caplog.text) == gave_up
    assert Compaction.objects.count() == len(engine.requests) == (0 if gave_up else 1)
