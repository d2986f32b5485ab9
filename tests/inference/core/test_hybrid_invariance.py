"""With windows or a recurrent state too, a reply is the same to the last bit of its logprobs."""

import random
from dataclasses import replace

import pytest

from inference.request import Request, Sampling
from inference.scheduler import PrefillBudget
from tests.inference.core.conftest import Stepped, with_draft
from tests.inference.core.test_completion import Script
from tests.inference.core.test_invariance import traffic
from tests.support.models import FAMILIES


def answers(engine, requests):
    """Its logprobs and its prompt's, for each request. A grammar's state serves only once."""
    first = len(engine.events)
    replies = engine.run(
        *(replace(each, constraint=each.constraint and Script()) for each in requests)
    )
    return [
        (reply, engine.collect(index, "logprobs"), engine.collect(index, "prompt_logprobs"))
        for index, reply in enumerate(replies, first)
    ]


@pytest.fixture(scope="module", params=["qwen3.5", "gemma 4 e", "gpt-oss", "mistral"])
def chats(request, tmp_path_factory):
    """A model's folder, and for two turns the requests and their answers from no cache."""
    folder = with_draft(tmp_path_factory.mktemp("family"), **FAMILIES[request.param])
    engine = Stepped(folder, threads=1)

    def afresh(requests):
        salted = (replace(each, cache_salt=str(len(engine.events))) for each in requests)
        return requests, [answers(engine, [each])[0] for each in salted]

    first = [replace(each, resume_points=[48]) for each in traffic(5, max_tokens=40)]
    first += [
        replace(first[1], choice=1),
        replace(first[2], prompt_logprobs=True),
        replace(first[3], sampling=Sampling(seed=3), constraint=Script()),
    ]
    turns = [afresh(first)]
    second = [
        replace(each, prompt=[*each.prompt, *reply, 7, 8], max_tokens=20)
        for each, (reply, _, _) in zip(*turns[0], strict=True)
    ]
    turns.append(afresh(second))
    assert not any(engine.outputs(index)[0].cached_tokens for index in engine.events)
    return folder, turns


@pytest.mark.parametrize(
    ("options", "proof"),
    [
        ({}, "steps"),
        ({"budget": PrefillBudget(rows=7)}, "steps"),
        ({"kv_tokens": 160, "spill_bytes": 0}, "preemptions"),
        ({"kv_tokens": 160}, "restored_tokens"),
        ({"speculation": "ngram"}, "drafted_tokens"),
        ({"speculation": "draft"}, "accepted_tokens"),
        ({"speculation": "draft", "kv_tokens": 160}, "preemptions"),
    ],
    ids=str,
)
def test_replies_are_those_of_each_request_alone(chats, options, proof, monkeypatch):
    monkeypatch.setattr("inference.speculation.draft._CATCH_UP_SECONDS", 600)
    folder, turns = chats
    engine = Stepped(folder, threads=1, draft_model=folder / "draft", **options)

    for requests, alone in turns:
        assert answers(engine, requests) == alone

    stats = engine.stepper.stats()
    assert getattr(stats, proof) > 0
    assert stats.accepted_tokens < stats.drafted_tokens or "speculation" not in options


@pytest.mark.parametrize("kv_tokens", [65536, 640], ids=["resident", "spilled"])
def test_a_next_turn_reuses_95_percent_although_its_template_drops_the_last_tokens(
    chats, kv_tokens
):
    engine = Stepped(chats[0], threads=1, kv_tokens=kv_tokens)
    chance, sampling = random.Random(1), Sampling(seed=1, logprobs=1)
    prompts = [chance.choices(range(50, 300), k=400 + 7 * each) for each in range(3)]
    previous = [0] * len(prompts)
    for _ in range(3):
        for chat, prompt in enumerate(prompts):
            asked = Request([*prompt, 1, 2, 3, 4], 20, sampling, resume_points=[len(prompt)])
            (answer,) = answers(engine, [asked])
            assert engine.outputs(len(engine.events) - 1)[0].cached_tokens >= previous[chat]
            previous[chat] = 0.95 * len(asked.prompt)
            prompt += [1, 2, *answer[0], *chance.choices(range(50, 300), k=30)]
        engine.run(*(Request(chance.choices(range(50), k=40), 1) for _ in range(20)))
    for pool in engine.stepper.stats().pools:
        assert (pool.restored_blocks > 0) == (kv_tokens == 640)
    assert answers(engine, [replace(asked, cache_salt="afresh")]) == [answer]
