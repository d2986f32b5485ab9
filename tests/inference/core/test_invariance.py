"""A greedy or seeded reply is the same, to the last bit of its logprobs, however it is computed."""

import random

import pytest

from inference.hub import model_folder
from inference.options import default_cache_dir
from inference.request import Request, Sampling
from inference.scheduler import PrefillBudget
from tests.support.engines import SMALL_MODEL

SETTINGS = [
    {"temperature": 0},
    {"seed": 1},
    {"seed": 2, "temperature": 0.3, "top_p": 0.9, "top_k": 20},
    {"temperature": 0, "repetition_penalty": 1.2, "frequency_penalty": 0.5},
]


def traffic(count, max_tokens):
    chance = random.Random(0)
    common = chance.choices(range(50, 300), k=48)
    return [
        Request(
            common + chance.choices(range(50, 60), k=16 * index % 41),
            max_tokens,
            Sampling(logprobs=2, **SETTINGS[index % len(SETTINGS)]),
        )
        for index in range(count)
    ]


def logprobs(engine, requests):
    first = len(engine.events)
    engine.run(*requests)
    return [engine.collect(first + index, "logprobs") for index in range(len(requests))]


@pytest.mark.parametrize("quantization", ["none", "int8", "int4"])
@pytest.mark.parametrize(
    ("options", "proof"),
    [
        ({}, "steps"),
        ({"budget": PrefillBudget(rows=7)}, "steps"),
        ({"kv_tokens": 208, "spill_bytes": 0}, "preemptions"),
        ({"kv_tokens": 208}, "restored_tokens"),
        ({"speculation": "ngram"}, "accepted_tokens"),
        ({"speculation": "draft"}, "accepted_tokens"),
        ({"speculation": "draft", "kv_tokens": 208}, "preemptions"),
        ({"speculation": "auto"}, "steps"),
    ],
    ids=str,
)
def test_replies_are_those_of_each_request_alone(stepped, tiny, quantization, options, proof):
    requests = traffic(8, max_tokens=100)
    alone = [logprobs(stepped(quantization=quantization), [each])[0] for each in requests]

    engine = stepped(quantization=quantization, draft_model=tiny / "draft", **options)

    assert logprobs(engine, requests) == alone
    assert logprobs(engine, requests) == alone, "from the cache"
    assert getattr(engine.stepper.stats(), proof) > 0


def test_the_real_model_too(stepped):
    options = {"folder": model_folder(SMALL_MODEL), "cache_dir": default_cache_dir()}
    requests, calm = traffic(4, max_tokens=40), stepped(**options)
    alone = [logprobs(calm, [request])[0] for request in requests]

    crowded = stepped(**options, kv_tokens=176, speculation="ngram", budget=PrefillBudget(rows=23))

    assert logprobs(crowded, requests) == alone
    assert crowded.stepper.stats().preemptions > 0
