import random
from dataclasses import replace

import pytest

from inference.prediction import Prediction, PredictionCursor
from inference.request import Request, Sampling


def after(predicted, reply):
    cursor = PredictionCursor(Prediction(map(ord, predicted)))
    for token in map(ord, reply):
        cursor.follow(token)
    return cursor


@pytest.mark.parametrize(
    ("predicted", "reply", "proposed"),
    [
        ("abcdefghij", "", "abc"),
        ("abcdefghij", "abcd", "efg"),
        ("abcdefghij", "abcdX", ""),
        ("abcdefghij", "abcdXf", "ghi"),
        ("abcdefghij", "abcdXYZe", "fgh"),
        ("abcdefghij", "abcdh", "ij"),
        ("abcdefghij", "XYZa", "bcd"),
        ("abcdefghij", "abcdefghij", ""),
        ("abcdefghij", "abcdefghijb", "cde"),
        (".one.two.six.ten", ".one.twoX.", "six"),
        (".one.two.six.ten", ".one.X.te", "n"),
        ("aaaab1aaaab2aaaab3", "aaaab1aaaabXa", "aaa"),
        ("aaaab1aaaab2aaaab3", "aaaab1aaaabXaaaab", "3"),
        ("", "abc", ""),
    ],
)
def test_a_reply_finds_its_place_again(predicted, reply, proposed):
    assert "".join(map(chr, after(predicted, reply).propose(3))) == proposed


@pytest.mark.parametrize(
    ("reply", "counts"),
    [("abcdef", (6, 0)), ("abXdef", (4, 2)), ("abcdef" * 3, (6, 0)), ("X", (0, 6))],
)
def test_each_predicted_token_is_counted_once(reply, counts):
    cursor = after("abcdef", reply)
    assert (cursor.accepted, cursor.rejected) == counts


@pytest.mark.parametrize("mode", ["ngram", "draft", "auto"])
@pytest.mark.parametrize("settings", [{"temperature": 0}, {"seed": 1}], ids=str)
def test_a_prediction_changes_no_token_and_no_logprob(stepped, tiny, mode, settings):
    request, plain = Request([1, 2, 3], 80, Sampling(logprobs=2, **settings)), stepped()
    (reply,) = plain.run(request)
    edited = [9, 9, *reply[:20], 7, *reply[21:40], *reply[50:60], 5, 6, 7, *reply[60:]]
    noise = random.Random(0).choices(range(100), k=500)

    engine = stepped(speculation=mode, draft_model=tiny / "draft")
    for index, tokens in enumerate([reply, edited, noise, []]):
        engine.run(replace(request, prediction=Prediction(tokens)))
        assert engine.collect(index, "logprobs") == plain.collect(0, "logprobs")


def test_a_prediction_saves_steps_for_its_own_request_only(stepped):
    request, engine = Request([1, 2, 3], 100, Sampling(5, seed=1)), stepped(speculation="ngram")

    def steps(tokens=None):
        before = engine.stepper.stats().steps
        engine.run(replace(request, prediction=tokens and Prediction(tokens)))
        return engine.stepper.stats().steps - before

    (reply,) = engine.run(request)
    assert steps(reply) == 21
    assert steps([9, 9, *reply[:30], 7, *reply[31:60], *reply[70:]]) < 35
    assert steps() > 90
