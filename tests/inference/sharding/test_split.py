"""Every way of cutting a model, with threads for ranks, which start faster than processes."""

import threading
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue
from unittest import mock

import numpy as np
import pytest
import torch

from hearth_kernels.backends import choose_backend
from hearth_kernels.ops import Span, opening_span
from hearth_kernels.reference import ReferenceBackend
from inference.models.config import ModelConfig
from inference.models.decoder import Decoder
from inference.models.size import ModelSize
from inference.options import ModelError
from inference.sharding.clock import Clock
from inference.sharding.commands import Step
from inference.sharding.microbatches import micro_batches
from inference.sharding.network import OutputHead, Shard
from inference.sharding.placement import Placement
from inference.sharding.split import Split
from tests.support.gpus import interpreted
from tests.support.models import AWKWARD, FAMILIES, random_model
from tests.support.quantized import quantized_model

TOKENS = np.random.default_rng(0).integers(0, 300, 40).tolist()
LLAMA_70B = {
    "vocab_size": 128256,
    "hidden_size": 8192,
    "intermediate_size": 28672,
    "num_hidden_layers": 80,
    "num_attention_heads": 64,
    "num_key_value_heads": 8,
}


def config(**sizes):
    return ModelConfig.of({"model_type": "llama", **AWKWARD, **sizes})


class ThreadCommunicator:
    def __init__(self, split, rank, everyone):
        self.split, self.rank, self.everyone = split, rank, everyone
        self.first = rank - rank % split.tensor
        self.barrier, self.inbox = threading.Barrier(split.tensor, timeout=60), SimpleQueue()
        self.live, self.kept = False, []

    def begin(self, rows):
        if self.live and self.rank >= self.split.tensor:
            rows.copy_(self.inbox.get(timeout=60))
        else:
            self.all_reduce(rows.zero_() if self.rank else rows)

    def all_reduce(self, rows):
        if self.live:
            stage = self.everyone[self.first : self.first + self.split.tensor]
            self.rows = rows.clone()
            stage[0].barrier.wait()
            rows.copy_(sum(each.rows for each in stage))
            stage[0].barrier.wait()

    def send_to_next_stage(self, rows):
        if self.live:
            self.everyone[self.rank + self.split.tensor].inbox.put(rows.clone())

    def keep(self, rows):
        if self.live:
            self.kept.append(rows.clone())


def sharded_logits(folder, split, backend=None):
    model, communicator, runners = Decoder(folder), [], []
    communicator += [ThreadCommunicator(split, rank, communicator) for rank in range(split.ranks)]
    for rank in range(split.ranks):
        own = backend or choose_backend("none", 1, folder)
        shard = Shard(model, split, rank, communicator[rank])
        runners.append(own.load(shard, [4] * len(shard.geometry.pools)))
        communicator[rank].live = True
    span = opening_span(model.geometry, TOKENS, len(TOKENS))
    span = span._replace(blocks=[[2, 0, 1]] * len(span.blocks))
    batches = micro_batches([span], split.stages, on_gpu=False)
    sent = Step.model_validate_json(Step.of(batches).model_dump_json()).spans()
    with ThreadPoolExecutor(split.ranks) as threads:
        work = [batches] + [sent] * (split.ranks - 1)
        list(threads.map(lambda runner, own: list(map(runner.run, own)), runners, work))
    head = OutputHead(model, None)
    runner = own.load(head, [1])
    head.rows = torch.cat(communicator[-1].kept)
    return np.array(runner.run([Span(TOKENS, 0, [[0, 0, 0]], len(TOKENS))]))


def assert_same_logits(found, original):
    np.testing.assert_allclose(found, original(torch.tensor([TOKENS])).logits[0], atol=3e-4)


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_gives_its_logits_over_two_stages_of_two_ranks(tmp_path, family):
    original = random_model(tmp_path, **FAMILIES[family])
    assert_same_logits(sharded_logits(tmp_path, Split(2, 2)), original)


@pytest.mark.parametrize("family", ["gpt-oss", "qwen3.5 moe"])  # whose stages have empty pools
def test_shards_run_on_the_gpu_back_end(tmp_path, family):
    original = random_model(tmp_path, **FAMILIES[family])
    backend = interpreted(tmp_path, use_triton=False)
    assert_same_logits(sharded_logits(tmp_path, Split(2, 2), backend), original)


def test_ranks_that_outnumber_the_kv_heads_hold_copies(tmp_path):
    original = random_model(tmp_path, attention_bias=True)
    assert_same_logits(sharded_logits(tmp_path, Split(6), ReferenceBackend(1)), original)


def test_a_quantized_checkpoint_is_cut_too(tmp_path):
    original = quantized_model(tmp_path, "awq")
    assert_same_logits(sharded_logits(tmp_path, Split(2)), original)


@pytest.mark.parametrize("split", [Split(8), Split(1, 3), Split(4, 7)])
def test_the_shares_that_memory_is_planned_for_add_up_to_the_model(split):
    whole = config(**LLAMA_70B)
    shares = [split.held(whole, rank) for rank in range(split.ranks)]
    for part in (
        lambda size: size.layer_weights,
        lambda size: size.head_weights,
        lambda size: size.geometry.caches[0].values_per_token,
    ):
        assert sum(map(part, shares)) == part(ModelSize.of(whole))


@pytest.mark.parametrize(
    ("split", "sizes", "error"),
    [
        (Split(4), {}, "6 attention heads. Use --tensor-parallel 2 or 6, or --pipeline-parallel"),
        (Split(3), {}, "2 KV heads"),
        (
            Split(6),
            {"model_type": "mixtral", "num_local_experts": 4},
            "4 experts. Use --tensor-parallel 2, or",
        ),
        (Split(1, 3), {}, "needs a layer for each stage, and the model has 2"),
        (Split(1, 3), FAMILIES["gemma 4 e"], "of which the last 4 share their KV"),
        (Split(6), FAMILIES["qwen3.5"], "2 recurrent key heads. Use --tensor-parallel 2, or"),
    ],
)
def test_a_split_that_the_shape_forbids_names_those_that_would_work(split, sizes, error):
    with pytest.raises(ModelError, match=error):
        split.share(config(**sizes), 0)


def test_torchrun_must_start_as_many_ranks_as_the_flags_ask_for(monkeypatch):
    for name, value in {"RANK": 0, "LOCAL_RANK": 0, "WORLD_SIZE": 4, "LOCAL_WORLD_SIZE": 2}.items():
        monkeypatch.setenv(name, str(value))
    with pytest.raises(ModelError, match=r"started 4 ranks, but .* is 2"):
        Placement.take(Split(2))


def test_a_ranks_step_time_leaves_out_its_waits_for_slower_ones():
    clock = Clock()
    with mock.patch("inference.sharding.clock.time") as time:
        time.perf_counter.side_effect = [10, 11, 50, 52]
        with clock.computing(), clock.computing(False):
            assert not clock.read().computing
    clock.end_step()
    assert clock.read().busy_seconds == 3


def test_micro_batches_are_even_and_keep_every_row_in_order():
    def rows(spans):
        for span in spans:
            given = {at + i: row[0] for at, run in span.embeddings for i, row in enumerate(run)}
            for at, token in enumerate(span.tokens):
                is_output = at >= len(span.tokens) - span.outputs
                yield token, span.position + at, span.blocks, is_output, given.get(at)

    image = np.arange(30, dtype=np.float32)[:, None]
    spans = [Span([7, 8, 9], 50, [[1]], 3), Span(list(range(93)), 16, [[2]], 20, [(5, image)])]
    batches = micro_batches(spans, 2, on_gpu=False)
    assert [len(list(rows(batch))) for batch in batches] == [12] * 8
    assert [row for batch in batches for row in rows(batch)] == list(rows(spans))
    assert micro_batches(spans, 2, on_gpu=True) == [spans]  # too few rows to be worth it


def test_no_micro_batch_ends_inside_an_image_whose_tokens_see_each_other():
    places = np.arange(96 * 3, dtype=np.int32).reshape(-1, 3)
    span = Span([0] * 96, 16, [[2]], 1, places=places, together=[(5, 35)])
    sent = Step.of(micro_batches([span], 2, on_gpu=False)).model_dump_json()
    pieces = [piece for batch in Step.model_validate_json(sent).spans() for piece in batch]
    assert [piece.together for piece in pieces] == [[(5, 35)]] + [[]] * 6
    assert len(pieces[0].tokens) == 35
    np.testing.assert_array_equal(np.concatenate([piece.places for piece in pieces]), places)
