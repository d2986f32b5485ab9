from tests.chatapp.stacks import on_services
from tests.support.app import App
from tests.support.scripted_engine import wait_until

FILLER = "I have been reading about rivers, and it is hard to stop once one has begun. "
GREEDY = {"temperature": 0, "max_tokens": 8}


def marks(person, chat_id):
    return person.call("GET", f"conversations/{chat_id}/compactions")["items"]


def test_the_real_model_summarises_and_the_cache_serves_the_compacted_prompt(tmp_path):
    with App(tmp_path, context=512) as app:
        person = app.api("ada")
        chat_id = person.new_chat()
        reply = person.ask(chat_id, "My tortoise is called Admiral.", **GREEDY)
        while reply["trace"]["prompt_tokens"] <= 320:
            earlier, reply = reply, person.ask(chat_id, FILLER * 2, **GREEDY)
            assert reply["trace"]["cached_tokens"] > earlier["trace"]["prompt_tokens"] - 32

        mark = wait_until(lambda: marks(person, chat_id), "a compaction", 180, pause=0.1)[-1]
        trace = person.ask(chat_id, "What is my pet called?", **GREEDY)["trace"]

    assert mark["summary"]
    assert trace["recalled"][:2] == [mark["summary"], "My tortoise is called Admiral."]
    # The summary opens the prompt, so that without warming not one block would be cached. How much
    # follows it depends on whether old turns were embedded in time to be recalled.
    assert 32 < trace["cached_tokens"] < trace["prompt_tokens"] < 320


@on_services
def test_a_worker_compacts_on_postgresql(ada, scripted):
    scripted.background = "Rivers came up."
    chat_id = ada.new_chat()
    ada.ask(chat_id, "My tortoise is called Admiral.")
    for _ in range(6):
        ada.ask(chat_id, FILLER * 60)

    wait_until(lambda: marks(ada, chat_id), "a compaction", pause=0.1)
    recalled = ada.ask(chat_id, "What is my pet called?")["trace"]["recalled"]

    assert recalled[0].startswith("Rivers came up.")
    assert "My tortoise is called Admiral." in recalled
