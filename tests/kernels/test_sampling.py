import random

import numpy as np
import pytest
import torch
from scipy.stats import chisquare
from transformers import MinPLogitsWarper, TopKLogitsWarper, TopPLogitsWarper

from hearth_kernels import _native, reference
from hearth_kernels.backends import choose_backend
from hearth_kernels.ops import Filters

LOGITS = np.random.default_rng(0).normal(0, 1.2, 37).astype(np.float32)
FILTERS = [
    Filters(),
    Filters(temperature=1.7),
    Filters(top_k=5),
    Filters(top_p=0.6),
    Filters(min_p=0.2),
    Filters(temperature=0.8, top_k=12, top_p=0.9, min_p=0.05),
]


@pytest.fixture(params=[kernels.name for kernels in _native.supported_kernels()])
def sample(request, tmp_path):
    return choose_backend("int8", 1, tmp_path, request.param).sample


def keys(count):
    chance = random.Random(0)
    return [chance.getrandbits(64) for _ in range(count)]


@pytest.mark.parametrize("filters", FILTERS, ids=str)
def test_tokens_are_drawn_as_often_as_transformers_would(sample, filters):
    scores = torch.from_numpy(LOGITS)[None].double() / filters.temperature
    scores = TopKLogitsWarper(filters.top_k or len(LOGITS))(None, scores)
    scores = MinPLogitsWarper(filters.min_p)(None, TopPLogitsWarper(filters.top_p)(None, scores))
    expected = scores.softmax(-1)[0].numpy()

    counts = np.bincount([sample(LOGITS, filters, key) for key in keys(20_000)], minlength=37)

    assert not counts[expected == 0].any()
    assert chisquare(counts[expected > 0], expected[expected > 0] * 20_000).pvalue > 0.001


@pytest.mark.parametrize("filters", FILTERS, ids=str)
def test_the_same_key_draws_the_same_token_as_the_reference(sample, filters):
    logits = np.random.default_rng(1).normal(0, 2, 1003).astype(np.float32)
    expected = [reference.sample(torch.from_numpy(logits), filters, key) for key in keys(50)]
    assert [sample(logits, filters, key) for key in keys(50)] == expected


@pytest.mark.parametrize(
    "filters",
    [Filters(0), Filters(1e-30), Filters(top_k=1), Filters(top_p=0), Filters(min_p=1)],
    ids=str,
)
def test_the_narrowest_settings_take_the_most_likely_token(sample, filters):
    assert {sample(LOGITS, filters, key) for key in keys(200)} == {LOGITS.argmax()}


def test_a_masked_token_is_never_drawn(sample):
    logits = np.full(1000, -np.inf, np.float32)
    logits[[17, 999]] = -50
    assert {sample(logits, Filters(2.0, top_k=10**12), key) for key in keys(200)} == {17, 999}


def test_greedy_takes_the_first_of_equals(sample):
    logits = np.zeros(1000, np.float32)
    logits[[300, 301, 700]] = 1
    assert sample(logits, Filters(0), 0) == 300
