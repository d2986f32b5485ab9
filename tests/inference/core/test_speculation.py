from collections import Counter

import numpy as np
import pytest
import torch
from scipy.stats import chisquare

from hearth_kernels.ops import Span
from inference.loaded import LoadedModel
from inference.options import ModelError
from inference.pace import Pace
from inference.request import Request, Sampling
from inference.speculation.ngram import NgramLookup, NgramMatch
from inference.speculation.speculator import Speculator
from tests.support.models import load, random_model

GREEDY = Sampling(temperature=0)


@pytest.mark.parametrize(
    ("tokens", "match"),
    [
        ([1], NgramMatch(0, [])),
        ([1, 2, 3], NgramMatch(0, [])),
        ([1, 2, 3, 4, 5, 9, 2, 7, 1, 2], NgramMatch(2, [3, 4, 5])),
        ([2, 3, 3, 3, 2, 4, 4, 4, 2], NgramMatch(1, [4, 4, 4])),
        ([5, 6, 5, 6], NgramMatch(2, [5, 6, 5])),
        ([0xD800, 150_000, 0xD800], NgramMatch(1, [150_000, 0xD800, 150_000])),
    ],
)
def test_the_lookup_continues_the_latest_of_the_longest_matches(tokens, match):
    assert NgramLookup(tokens).propose(3) == match


@pytest.mark.parametrize("mode", ["ngram", "draft"])
def test_unseeded_output_keeps_the_distribution_of_the_model(stepped, tiny, mode):
    """The exact chances of all replies of three tokens, against how often each comes."""
    prompt, runner, chances = [4, 5, 6, 4, 6, 5, 4], load(tiny, tiny, "int8"), {(): 1.0}
    bias = dict.fromkeys([4, 5, 6], 100.0)
    for _ in range(3):
        longer = {}
        for reply, chance in chances.items():
            logits = torch.tensor(runner.run([Span([*prompt, *reply], 0, [[0]], 1)])[0, list(bias)])
            for token, odds in zip(bias, (logits.double() / 2).softmax(0), strict=True):
                longer[*reply, token] = chance * float(odds)
        chances = longer

    engine = stepped(speculation=mode, draft_model=tiny / "draft")
    request = Request(prompt, 4, Sampling(temperature=2, logit_bias=bias))
    counts = Counter(tuple(reply[:3]) for _ in range(100) for reply in engine.run(*[request] * 50))

    stats = engine.stepper.stats()
    assert 500 < stats.accepted_tokens < stats.drafted_tokens
    expected = np.array(list(chances.values())) * 5000
    assert chisquare([counts[reply] for reply in chances], expected).pvalue > 1e-5


def test_a_perfect_draft_is_always_accepted_even_when_sampling(stepped, tiny, monkeypatch):
    monkeypatch.setattr("inference.speculation.draft._CATCH_UP_SECONDS", 600)  # on any machine
    engine = stepped(speculation="draft", draft_model=tiny)
    engine.run(Request([1, 2, 3], 41), Request(list(range(100)), 41))
    stats = engine.stepper.stats()
    assert stats.accepted_tokens == stats.drafted_tokens > 50


def test_a_reply_ends_at_its_stop_token_inside_an_accepted_draft(stepped, tiny):
    (whole,) = stepped().run(Request([1, 2, 3], 20, GREEDY))
    engine = stepped(speculation="draft", draft_model=tiny)
    (reply,) = engine.run(Request([1, 2, 3], 20, GREEDY, stop_tokens=frozenset([whole[3]])))
    assert reply == whole[: whole.index(whole[3]) + 1]


class TestAuto:
    @pytest.fixture(autouse=True)
    def steady_machine(self, monkeypatch):
        """A row takes 1 ms, and no step takes less than the 10 ms of reading the weights."""
        observe = Speculator.observe

        def timed(speculator, step, _seconds):
            observe(speculator, step, max(10, sum(1 + len(work.draft) for work in step)) / 1000)

        monkeypatch.setattr(Speculator, "observe", timed)
        monkeypatch.setattr(Pace, "seconds", lambda _, position, tokens: tokens / 1000)
        monkeypatch.setattr(Pace, "correct", lambda *_: None)
        monkeypatch.setattr(LoadedModel, "_warm_up", lambda _: 1e-5)

    @pytest.fixture
    def drafted_share(self, stepped):
        def run(choices, streams=1):
            """The text is random among so many tokens, so a draft is right once in as many."""
            bias = dict.fromkeys(range(choices), 1e4)
            engine = stepped(speculation="auto", kv_tokens=32_000)
            engine.run(
                *(
                    Request([0], 900, Sampling(100, logit_bias=bias, seed=seed))
                    for seed in range(streams)
                )
            )
            return engine.stepper.stats().drafted_tokens / 900 / streams

        return run

    def test_it_drafts_what_repeats_and_gives_up_on_what_does_not(self, drafted_share):
        assert drafted_share(choices=1) > 0.7
        assert drafted_share(choices=100) < 0.1

    def test_a_draft_that_pays_alone_is_not_made_in_a_full_batch(self, drafted_share):
        assert drafted_share(choices=3) > 0.5
        assert drafted_share(choices=3, streams=16) < 0.05


def test_a_draft_model_with_another_vocabulary_is_refused(stepped, tmp_path):
    random_model(tmp_path, vocab_size=200)
    with pytest.raises(ModelError, match="share a vocabulary"):
        stepped(draft_model=tmp_path, speculation="auto")
