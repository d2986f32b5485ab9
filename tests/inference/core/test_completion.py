"""What a request gets back, and what happens when it goes wrong or goes away."""

import numpy as np
import pytest
import torch

from hearth_kernels.cpu.runner import CpuRunner
from inference.request import Progress, Request, Sampling
from inference.scheduler import PrefillBudget
from tests.support.models import all_logits, load

PROMPT = list(range(10, 110))
GREEDY = Sampling(temperature=0)


class Script:
    """A grammar: 20, 21, then 30 or 31, then 40, 41, 42, then anything."""

    def __init__(self):
        self.mask = np.array([1 << 30 | 1 << 31] + [0] * 9, np.uint32).view(np.int32)

    def begin(self):
        return [20, 21]

    def allowed(self):
        return self.mask

    def advance(self, token):
        first, self.mask = self.mask[1] == 0, np.full(10, -1, np.int32)
        return [40, 41, 42] if first else []


@pytest.mark.parametrize(
    "settings",
    [{"presence_penalty": 1.5}, {"frequency_penalty": 0.7}, {"repetition_penalty": 1.6}],
    ids=str,
)
def test_penalties_and_bias_follow_their_definitions(stepped, tiny, settings):
    sampling = Sampling(temperature=0, logit_bias={10: 4.0, 200: 4.5}, **settings)
    (reply,) = stepped().run(Request(PROMPT, 40, sampling))

    rows = all_logits(load(tiny, tiny, "int8"), PROMPT + reply)[len(PROMPT) - 1 :]
    for index, (token, logits) in enumerate(zip(reply, rows, strict=False)):
        for seen in {*PROMPT, *reply[:index]}:
            logits[seen] *= sampling.repetition_penalty ** -np.sign(logits[seen])
        counts = np.bincount(reply[:index], minlength=301)
        logits[:] -= sampling.frequency_penalty * counts + sampling.presence_penalty * (counts > 0)
        logits[[10, 200]] += [4.0, 4.5]
        assert token == logits.argmax()


def test_choices_of_one_seed_differ_and_repeat(stepped):
    choices = [Request(PROMPT, 12, Sampling(seed=7), choice=choice) for choice in range(3)]
    replies = stepped().run(*choices)
    assert len({tuple(reply) for reply in replies}) == 3
    assert stepped().run(*choices) == replies


def test_logprobs_of_prompt_and_reply_are_the_models_own(stepped, tiny):
    engine = stepped(budget=PrefillBudget(rows=30))
    engine.run(Request(PROMPT, 1))  # the cache must not hide any of the prompt
    (reply,) = engine.run(Request(PROMPT, 3, Sampling(0.01, logprobs=2), prompt_logprobs=True))

    tokens = PROMPT + reply
    expected = torch.from_numpy(all_logits(load(tiny, tiny, "int8"), tokens)).log_softmax(-1)
    found = engine.collect(1, "prompt_logprobs") + engine.collect(1, "logprobs")
    assert [each.token for each in found] == tokens[1:]
    for each, row in zip(found, expected, strict=False):
        assert each.logprob == pytest.approx(float(row[each.token]), abs=1e-4)
        assert [token for token, _ in each.alternatives] == row.topk(2).indices.tolist()


def test_no_tokens_at_all_still_reads_the_prompt_into_the_cache(stepped):
    engine = stepped()
    assert engine.run(Request(PROMPT, 0)) == [[]]
    engine.run(Request(PROMPT, 1))
    assert engine.outputs(0)[0].finish_reason == "length"
    assert engine.outputs(1)[0].cached_tokens == 96


def test_forced_tokens_take_no_steps_and_change_nothing(stepped, tiny):
    def run(logprobs=None, **options):
        engine = stepped(draft_model=tiny, **options)
        sampling = Sampling(seed=3, logprobs=logprobs)
        (reply,) = engine.run(Request(PROMPT[:10], 9, sampling, constraint=Script()))
        return reply, engine.stepper.stats().steps

    reply, steps = run()
    assert reply[:6] in ([20, 21, 30, 40, 41, 42], [20, 21, 31, 40, 41, 42])
    assert steps == 4
    assert run(logprobs=0) == (reply, 9)
    assert run(speculation="draft")[0] == run(logprobs=0, speculation="draft")[0] == reply


@pytest.mark.parametrize("max_tokens", [1, 2, 4])
def test_forced_tokens_stop_at_the_limit(stepped, max_tokens):
    (reply,) = stepped().run(Request(PROMPT, max_tokens, constraint=Script()))
    assert len(reply) == max_tokens


def test_a_waiting_request_hears_its_place_and_then_its_progress(stepped):
    engine = stepped(max_running=1, budget=PrefillBudget(rows=48, alone=1e9))
    engine.run(Request([1], 2), Request([2], 2), Request(PROMPT, 1))
    progress = [event for event in engine.events[2] if isinstance(event, Progress)]
    expected = [(2, 0), (1, 0), (0, 0), (0, 48), (0, 96)]
    assert [(each.queue_position, each.prompt_tokens_read) for each in progress] == expected


@pytest.mark.parametrize("steps", [0, 1, 6], ids=["queued", "reading", "streaming"])
def test_cancelling_frees_the_blocks_before_the_next_step(stepped, steps):
    engine = stepped(budget=PrefillBudget(rows=32))
    cancel = engine.add(Request(PROMPT, 500))
    for _ in range(steps):
        engine.stepper.step()
    assert (engine.stepper.stats().blocks_in_use > 0) == (steps > 0)
    cancel()
    assert engine.stepper.stats().blocks_in_use == 0
    assert not engine.stepper.busy


def test_one_requests_fault_leaves_the_others_alone(stepped):
    broken = Script()
    broken.mask[:] = 0
    healthy = Request(PROMPT, 8, GREEDY)
    engine = stepped()

    _, reply = engine.run(Request(PROMPT, 8, constraint=broken), healthy)

    assert "allows no token" in engine.outputs(0)[-1].error
    assert [reply] == stepped().run(healthy)


def test_a_failed_step_leaves_nothing_wrong_in_the_cache(stepped, monkeypatch):
    request, engine = Request(PROMPT, 8, GREEDY), stepped()
    with monkeypatch.context() as patch:
        patch.setattr(CpuRunner, "run", lambda *_: 1 / 0)
        engine.run(request)

    assert engine.outputs(0)[-1].finish_reason == "error"
    assert engine.run(request) == stepped().run(request)
