"""The estimate's arithmetic, against figures worked by hand. benchmarks/capacity has real load."""

import json
import math
from dataclasses import replace
from types import SimpleNamespace

import pytest

from hearth_kernels.gpu import probes
from hearth_kernels.gpu.device import Gpu
from hearth_kernels.ops import Rates
from inference.capacity import command
from inference.capacity.costs import MESSAGE_SECONDS, Costs
from inference.capacity.devices import Device
from inference.capacity.queueing import SimulatedReplica, Workload, serve
from inference.models.config import ModelConfig
from inference.models.fit import FreeMemory
from inference.models.size import ModelSize
from tests.support.app import MODEL, App

QWEN3_4B = {
    "model_type": "qwen3",
    "vocab_size": 151936,
    "hidden_size": 2560,
    "intermediate_size": 9728,
    "num_hidden_layers": 36,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "head_dim": 128,
    "max_position_embeddings": 32768,
}
LAYERS, HEAD, KV_BYTES = 3.633e9, 0.389e9, 147_456  # its weights, and one token's keys and values
PLENTY = 1e30


@pytest.fixture
def run(tmp_path, capsys):
    (tmp_path / "config.json").write_text(json.dumps(QWEN3_4B))

    def run(flags):
        try:
            status = command.main(["--model", str(tmp_path), *flags.split()])
        except SystemExit as refusal:
            status = refusal.code
        return status, "".join(capsys.readouterr())

    return run


@pytest.fixture
def estimate(run):
    return lambda flags: json.loads(run(f"--json {flags}")[1])


def costs(rates, **config):
    device = Device("", "", on_card=False, memory=0, rates=rates)
    return Costs(
        ModelSize.of(ModelConfig.of(QWEN3_4B | config)), FreeMemory(0, False, 8, 16), device
    )


def steady(seconds):
    return SimpleNamespace(step=lambda *_: seconds, prompt_token=lambda _: 1e-9)


def test_a_step_reads_the_weights_once_and_every_streams_own_keys():
    step = costs(Rates(1e9, PLENTY, PLENTY)).step
    assert step(1, 0) == pytest.approx((LAYERS + HEAD) / 1e9, 0.01)
    assert step(8, 2000) == pytest.approx((LAYERS + HEAD + 8 * 2000 * KV_BYTES) / 1e9, 0.01)
    windowed = costs(Rates(1e9, PLENTY, PLENTY), model_type="mistral", sliding_window=500).step
    assert windowed(8, 2000) == step(8, 500)


def test_a_prompt_costs_its_multiplications_and_its_attention():
    multiplying = costs(Rates(PLENTY, 1e11, PLENTY)).step(0, 0, prompt=100)
    attending = costs(Rates(PLENTY, PLENTY, 1e10)).step(0, 0, prompt=100, position=950)
    assert multiplying == pytest.approx(2 * 100 * LAYERS / 1e11, 0.01)
    assert attending == pytest.approx(100 * 1000 * 36 * 4 * 32 * 128 / 1e10, 0.01)


def test_a_mixture_reads_more_experts_as_the_batch_grows():
    mixture = {"model_type": "qwen3_moe", "num_experts": 8, "num_experts_per_tok": 2}
    mixture["moe_intermediate_size"] = 9728
    step, expert = costs(Rates(1e9, PLENTY, PLENTY), **mixture).step, 36 * 3 * 2560 * 9728
    for streams, experts in [(1, 2), (2, 3.5), (64, 8)]:
        read = LAYERS + HEAD + (experts - 1) * expert
        assert step(streams, 0) == pytest.approx(read / 1e9, 0.01)


def test_with_one_slot_the_wait_is_that_of_queueing_theory():
    """Pollaczek and Khinchine: at a load of 0.5, a fixed service waits half its length."""
    workload, length = Workload(history=0, prompt=1, reply=100, pause=20_000), 1 + MESSAGE_SECONDS
    service = serve(SimulatedReplica(steady(0.01), 10**6, max_running=1), workload, people=10_000)
    assert service.whole_reply - length == pytest.approx(0.5, rel=0.15)
    assert (service.busy, service.queued) == pytest.approx((0.5, 0.5), abs=0.04)
    assert service.tokens_per_second == pytest.approx(100)


def test_a_small_cache_bounds_the_batch_and_forgets_histories():
    workload = Workload(history=80, prompt=10, reply=10, pause=100)
    replica = SimulatedReplica(steady(0.1), kv_tokens=400, max_running=64)
    assert serve(replica, workload, 4).cached == 1
    assert serve(replica, workload, 16).cached == pytest.approx(0.25, abs=0.03)
    assert serve(replica, workload, 550).messages_per_second == pytest.approx(4, 0.05)
    assert serve(replica, workload, 10**9) is None
    assert serve(replace(replica, kv_tokens=10**6), workload, 550).queued == 0


def test_the_limit_is_where_the_targets_stop_being_met(estimate):
    found = estimate("--device rtx-4090")
    people, memory = found["limit"]["people"], found["memory"]
    assert found["limit"]["cause"] == "room in the KV cache"
    assert (found["fleet"]["people"], found["fleet"]["meets_targets"]) == (people, True)
    beyond = f"--device rtx-4090 --people {math.ceil(people * 1.1)}"
    assert not estimate(f"{beyond} --devices 1")["fleet"]["meets_targets"]
    assert memory["weight_bytes"] == pytest.approx(2 * (LAYERS + HEAD), 0.01)
    assert memory["kv_bytes_per_token"] == KV_BYTES
    assert memory["total_bytes"] == pytest.approx(24e9 * 0.88, 0.001)  # the rest is the reserve


def test_weekly_users_become_messages_devices_and_dollars(estimate):
    found = estimate("--device h100 --weekly-users 6048000 --messages-a-week 50 --peak 2 --price 2")
    fleet, each = found["fleet"], found["fleet"]["each"]
    assert found["limit"]["cause"] == "--max-running"
    assert each["messages_per_second"] * fleet["devices"] == pytest.approx(1000, 0.02)
    assert fleet["cost"]["a_month"] == fleet["devices"] * 2 * 730
    tokens_an_hour = 1000 * 300 * 3600
    per_million = 2 * fleet["devices"] / tokens_an_hour * 1e6
    assert fleet["cost"]["per_million_reply_tokens"] == pytest.approx(per_million, 0.02)


def test_it_says_when_nobody_is_served_or_the_queue_overflows(run):
    slow = "--device cpu --bandwidth 20 --tflops 1 --memory 16"
    status, text = run(slow)
    assert status == 0
    assert "serves nobody within the targets, limited by the speed of writing" in text
    assert "unknown without --price" in text
    assert "queue overflows" in run(f"{slow} --people 1000000000")[1]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--device l4 --memory 8", "would fit with --quantization int8"),
        ("--device l4 --history 40000", "40,400 tokens, and the model's context holds 32,768"),
        ("--device l4 --kv-tokens 1000", "the KV cache holds 1,000"),
        ("--device cpu --bandwidth 9 --tflops 1 --memory 16 --kv-tokens 999999", "has 16.0 GB"),
        ("--device gpu --bandwidth 900", "needs --bandwidth, --tflops and --memory"),
        ("--device tpu", "rtx-4090"),
        ("--pause nan", "'nan' is not a number from"),
        ("--people 0", "'0' is not a whole number from 1"),
        ("--people 5 --weekly-users 9", "not both"),
        ("--model /no/such/folder", "There is no folder /no/such/folder"),
    ],
)
def test_what_cannot_be_estimated_is_refused_with_the_cause(run, flags, cause):
    status, text = run(flags)
    assert status != 0
    assert cause in text


def test_the_command_probes_this_machine_for_the_installations_model(tmp_path):
    app = App(tmp_path, quantization="int4")
    found = json.loads(app.hearth("capacity", "--json", "--first-token", "0.001").stdout)
    assert (found["model"], found["device"]["name"]) == (MODEL, "This machine, 1 thread")
    assert all(0 < rate < math.inf for rate in found["device"]["rates"].values())
    assert found["memory"]["weight_bytes"] < 100e6
    assert not app.data.exists()


def test_a_cards_probes_count_what_they_time(monkeypatch):
    ticks = iter(range(0, 10**6, 4))  # so that each of a trial's four runs takes a second
    monkeypatch.setattr(probes, "time", SimpleNamespace(perf_counter=lambda: next(ticks)))
    expected = (64 * 64 * 4, 2 * 512 * 64 * 64, 4 * 512 * 16 * 32 * 128)
    assert probes.sustained_rates(Gpu(), width=64) == expected


def test_a_device_is_estimated_with_the_default_that_it_would_get(capsys):
    assert command.main(["--device=h100", "--json", "--people=1"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["model"] == "Qwen/Qwen3.8-27B"
    assert 45e9 < found["memory"]["weight_bytes"] < 55e9
