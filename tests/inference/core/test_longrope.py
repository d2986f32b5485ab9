"""LongRoPE has one set of frequencies for a short text, and another for all of a long one."""

import random
from dataclasses import replace

import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM

from hearth_kernels.ops import Span
from inference.request import Request, Sampling
from inference.scheduler import PrefillBudget
from inference.sharding.commands import Step
from inference.sharding.microbatches import micro_batches
from tests.inference.core.conftest import Stepped, with_draft
from tests.inference.core.test_completion import Script
from tests.inference.core.test_families import expected_logits, rewrite
from tests.inference.core.test_hybrid_invariance import answers
from tests.support.models import FAMILIES, all_logits, load

SHORT = FAMILIES["phi 4 mini"]["original_max_position_embeddings"]
TOKENS = random.Random(0).choices(range(1, 300), k=3 * SHORT)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The draft model's text becomes long sooner."""
    folder = with_draft(tmp_path_factory.mktemp("phi"), **FAMILIES["phi 4 mini"])
    rewrite(folder / "draft", config=lambda c: c | {"original_max_position_embeddings": SHORT - 7})
    return folder


@pytest.fixture(scope="module")
def model(folder):
    return AutoModelForCausalLM.from_pretrained(folder).requires_grad_(False)


@pytest.mark.parametrize("kernels", ["cpu", "reference"])
def test_short_and_long_texts_match_transformers_alone_and_in_one_batch(folder, model, kernels):
    runner, short, long = load(folder, folder, kernels=kernels), TOKENS[:SHORT], TOKENS[: SHORT + 1]
    expected = [expected_logits(model, text) for text in (short, long)]
    assert not np.allclose(expected[0], expected[1][:SHORT], atol=0.01)
    for text, logits in zip((short, long), expected, strict=True):
        np.testing.assert_allclose(all_logits(runner, text), logits, atol=3e-4)
    both = [Span(short, 0, [[0, 1]], SHORT), Span(long, 0, [[2, 3, 4]], SHORT + 1, is_long=True)]
    np.testing.assert_allclose(runner.run(both), np.concatenate(expected), atol=3e-4)


def test_a_greedy_reply_that_crosses_the_boundary_is_that_of_transformers(folder, model):
    prompt, engine = TOKENS[: SHORT - 10], Stepped(folder, quantization="none", threads=1)
    expected = model.generate(
        torch.tensor([prompt]),
        max_new_tokens=30,
        do_sample=False,
        eos_token_id=None,
        output_logits=True,
        return_dict_in_generate=True,
    )
    (reply,) = engine.run(Request(prompt, 30, Sampling(temperature=0, logprobs=0)))
    assert reply == expected.sequences[0, len(prompt) :].tolist()
    np.testing.assert_allclose(
        [each.logprob for each in engine.collect(0, "logprobs")],
        torch.cat(expected.logits).log_softmax(1).amax(1),
        atol=3e-4,
    )
    assert engine.stepper.stats().computed_tokens == SHORT + len(prompt) + 29


@pytest.fixture(scope="module")
def afresh(folder):
    """Requests that share a prefix on both sides of the boundary, and their answers alone."""
    few = dict.fromkeys([4, 5], 100.0)  # so that n-grams are often right
    requests = [
        Request(TOKENS[:length], 24, Sampling(seed=length, logprobs=1, logit_bias=bias))
        for length in (17, SHORT - 9, SHORT - 1, SHORT, SHORT + 1, 2 * SHORT)
        for bias in ({}, few)
    ]
    requests += [
        replace(requests[6], prompt_logprobs=True),
        replace(requests[4], sampling=Sampling(seed=3), constraint=Script()),
    ]
    engine = Stepped(folder, threads=1)
    alone = [replace(each, cache_salt=str(index)) for index, each in enumerate(requests)]
    return requests, [answers(engine, [each])[0] for each in alone]


@pytest.mark.parametrize(
    ("options", "proof"),
    [
        ({}, "steps"),
        ({"budget": PrefillBudget(rows=7)}, "steps"),
        ({"kv_tokens": 96, "spill_bytes": 0}, "preemptions"),
        ({"kv_tokens": 96}, "restored_tokens"),
        ({"speculation": "ngram"}, "accepted_tokens"),
        ({"speculation": "draft"}, "accepted_tokens"),
    ],
)
def test_a_reply_is_the_same_however_it_is_computed(folder, afresh, options, proof):
    requests, expected = afresh
    engine = Stepped(folder, threads=1, draft_model=folder / "draft", **options)
    assert answers(engine, requests) == expected
    assert [answers(engine, [each])[0] for each in requests] == expected
    assert getattr(engine.stepper.stats(), proof) > 0
    assert any(engine.outputs(index)[0].cached_tokens for index in engine.events)


def test_other_ranks_are_told_which_spans_are_long():
    spans = [Span([0] * 20, 0, [[0, 1]], 1), Span([0] * 44, 0, [[2, 3, 4]], 1, is_long=True)]
    sent = Step.of(micro_batches(spans, 2, on_gpu=False)).model_dump_json()
    pieces = [piece for batch in Step.model_validate_json(sent).spans() for piece in batch]
    assert len(pieces) > 2
    assert [piece.is_long for piece in pieces for _ in piece.tokens] == [False] * 20 + [True] * 44
