from collections import Counter

from tokenizers import Tokenizer

from benchmarks.capacity.__main__ import beside
from benchmarks.capacity.load import Crowd
from benchmarks.engine.client import Client
from benchmarks.engine.prompts import Prompts
from inference.capacity.queueing import Workload
from inference.hub import model_folder
from tests.support.app import MODEL
from tests.support.scripted_engine import ScriptedEngine


def test_each_person_keeps_a_history_and_never_repeats_a_prompt():
    tokenizer = Tokenizer.from_file(str(model_folder(MODEL) / "tokenizer.json"))
    with ScriptedEngine() as engine:
        crowd = Crowd(Client(engine.url), Prompts(tokenizer, 0), Workload(64, 48, 5, pause=0.1))
        figures = crowd.measure(people=3, seconds=4)
    sent = [body["messages"] for body in engine.requests if body["max_tokens"] == 5]
    assert len(Counter(history["content"] for history, _ in sent)) == 3
    assert len({prompt["content"] for _, prompt in sent}) == len(sent)
    assert figures["messages"] <= len(sent)
    assert figures["messages_per_second"] == figures["messages"] / 4


def test_a_prediction_that_is_off_by_more_than_30_percent_stands_out():
    assert beside(1.25, 1.0) == "1.25 / 1.00 (+25%)"
    assert beside(13, 20) == "**13 / 20 (-35%)**"
