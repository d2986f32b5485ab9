from tokenizers import Tokenizer

from inference.hub import model_folder
from tests.chatapp.stacks import on_services
from tests.support.app import MODEL, App
from tests.support.scripted_engine import wait_until

FILLER = "I have been reading about rivers, and it is hard to stop once one has begun. "
GREEDY = {"temperature": 0, "max_tokens": 8}
BLOCK = 16
COMPACT_ABOVE = 320  # tokens, in a context of 512


def marks(person, chat_id):
    return person.call("GET", f"conversations/{chat_id}/compactions")["items"]


def in_whole_blocks(tokens):
    return tokens - tokens % BLOCK


def test_the_real_model_summarises_and_the_cache_serves_the_compacted_prompt(tmp_path):
    with App(tmp_path, context=512) as app:
        person = app.api("ada")
        chat_id = person.new_chat()

        def say(content):
            return person.ask(chat_id, content, **GREEDY)["trace"]

        def extend(earlier, content):
            later = say(content)
            assert later["cached_tokens"] >= in_whole_blocks(earlier["prompt_tokens"]) > 0
            return later

        trace = say("My tortoise is called Admiral.")
        while trace["prompt_tokens"] + trace["completion_tokens"] <= COMPACT_ABOVE:
            trace = extend(trace, FILLER * 2)

        (mark,) = wait_until(lambda: marks(person, chat_id), "a compaction", 180, pause=0.1)
        compacted = say("Thank you.")
        asked = extend(compacted, "What is my pet called?")

    # The summary opens the prompt, so that without warming not one block would be cached.
    tokenizer = Tokenizer.from_file(str(model_folder(MODEL) / "tokenizer.json"))
    new = tokenizer.encode("<|im_start|>user\nThank you.<|im_end|>\n<|im_start|>assistant\n")
    assert compacted["cached_tokens"] == in_whole_blocks(compacted["prompt_tokens"] - len(new))
    assert asked["prompt_tokens"] < COMPACT_ABOVE
    assert mark["summary"]
    assert asked["recalled"][:2] == [mark["summary"], "My tortoise is called Admiral."]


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
