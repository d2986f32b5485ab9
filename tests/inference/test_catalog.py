"""Which model a machine gets. No weights are fetched."""

import itertools
from pathlib import Path

import pytest

from hearth_kernels import limits
from inference.catalog import choice, machine
from inference.catalog.entries import CATALOG, QUICK, SMALL, entry_named
from inference.catalog.machine import Device, Machine
from inference.catalog.offers import offers
from inference.models.config import ModelConfig
from inference.models.size import ModelSize
from inference.options import EngineOptions

GB = 10**9


def computer(cores, memory, bandwidth, card=None):
    gpu = card and Device(card[0] * 2**30, card[1] * GB)
    return Machine(cores, Device(int(memory * GB), bandwidth * GB), gpu)


@pytest.mark.parametrize(
    ("given", "name", "bits"),
    [
        (computer(2, 8, 30), SMALL.name, "int4"),
        (computer(2, 128, 100), SMALL.name, "int4"),
        (computer(2, 8, 15), QUICK.name, "int8"),
        (computer(2, 4, 40), QUICK.name, "int8"),
        (computer(1, 8, 40), QUICK.name, "int8"),
        (computer(8, 64, 0), QUICK.name, "int8"),
        (computer(8, 8, 60), SMALL.name, "int4"),
        (computer(8, 16, 50), "Qwen/Qwen3.5-4B", "int4"),
        (computer(8, 16, 100), "Qwen/Qwen3.5-9B", "int4"),
        (computer(16, 64, 60), "Qwen/Qwen3.6-35B-A3B", "int4"),
        (computer(8, 32, 40, card=(8, 200)), "google/gemma-4-E4B-it", "int4"),
        (computer(8, 32, 40, card=(12, 300)), "Qwen/Qwen3.5-9B", "int4"),
        (computer(8, 32, 40, card=(16, 300)), "Qwen/Qwen3.5-9B", "int8"),
        (computer(8, 32, 40, card=(24, 800)), "google/gemma-4-26B-A4B-it", "int4"),
        (computer(8, 32, 40, card=(32, 1500)), "Qwen/Qwen3.8-27B", "int4"),
        (computer(8, 32, 40, card=(120, 250)), "Qwen/Qwen3.8-27B", "int4"),
        (computer(8, 32, 40, card=(80, 2500)), "Qwen/Qwen3.8-27B", "none"),
    ],
)
def test_the_default_is_the_best_that_fits_and_is_fast_enough(given, name, bits):
    ranked = choice.ranked(given)
    assert (ranked[0].name, ranked[0].quantization, ranked[0].kernels) == (name, bits, None)
    assert ranked[-1].name == QUICK.name


def test_a_card_too_small_for_a_good_model_is_left_alone():
    first = choice.ranked(computer(2, 8, 30, card=(2, 50)))[0]
    assert (first.name, first.kernels) == (SMALL.name, "cpu")


def test_the_chosen_quantization_counts():
    assert choice.ranked(computer(2, 8, 30), "int8")[0].name == QUICK.name


ALWAYS = 10**6


@pytest.fixture
def measuring(monkeypatch, tmp_path):
    """Gives the default on two cores, if it is busy for so many looks, from the measurements."""

    def default(busy_looks, *results):
        pending, looks = list(results), itertools.count()
        monkeypatch.setattr(limits, "burst_bandwidth", lambda _: pending.pop(0) * GB)
        monkeypatch.setattr(machine.hardware, "are_idle", lambda _: next(looks) >= busy_looks)
        name = choice.defaults(EngineOptions(Path(), cache_dir=tmp_path))[1][0].name
        assert not pending
        return name

    monkeypatch.setattr(machine.hardware, "usable_cores", lambda: 2)
    monkeypatch.setattr(machine.hardware, "total_memory", lambda: 8 * GB)
    return default


def test_bandwidth_is_measured_once(measuring, tmp_path):
    assert measuring(0, 20) == measuring(0) == measuring(ALWAYS) == QUICK.name
    (tmp_path / "bandwidth.json").write_text("[damaged")
    assert measuring(0, 40) == SMALL.name


def test_a_close_choice_waits_for_the_rest_of_hearth_to_start(measuring):
    assert measuring(100, 12, 10, 20) == measuring(ALWAYS) == QUICK.name  # which is then final


def test_a_busy_machine_is_measured_again_where_that_matters(measuring):
    assert measuring(ALWAYS, 15, 15, 16, 14) == QUICK.name
    assert measuring(2, 17, 14) == QUICK.name  # a later start does not wait
    assert measuring(0, 40) == measuring(ALWAYS) == SMALL.name


def test_a_machine_so_busy_that_two_cores_read_no_more_than_one_gets_its_due(measuring):
    assert measuring(ALWAYS, 22, 22) == SMALL.name


def test_a_burst_measures_a_real_bandwidth():
    assert 0.1 * GB < limits.burst_bandwidth(1) < 1000 * GB


def test_the_offers_say_what_does_not_fit():
    listed = {each.name: each for each in offers(computer(2, 8, 30), None).models}
    assert [name for name, each in listed.items() if not each.obstacle][-2:] == [
        SMALL.name,
        QUICK.name,
    ]
    assert "5.0 GB of memory to spare" in listed[CATALOG[0].name].obstacle
    assert 8 < listed[SMALL.name].tokens_per_second < listed[QUICK.name].tokens_per_second


def shape(kind, vocabulary, width, layers, wide, heads, kv_heads, **more):
    return {
        "model_type": kind,
        "vocab_size": vocabulary,
        "hidden_size": width,
        "num_hidden_layers": layers,
        "intermediate_size": wide,
        "num_attention_heads": heads,
        "num_key_value_heads": kv_heads,
    } | more


SHAPES = {
    "Qwen/Qwen3.8-27B": shape(
        "qwen3_5_text", 248320, 5120, 64, 17408, 24, 4, linear_num_value_heads=48
    ),
    "Qwen/Qwen3.6-35B-A3B": shape("qwen3_5_moe_text", 248320, 2048, 40, 512, 16, 2),
    "google/gemma-4-26B-A4B-it": shape(
        "gemma4_text",
        262144,
        2816,
        30,
        2112,
        16,
        8,
        sliding_window=1024,
        enable_moe_block=True,
        num_experts=128,
        top_k_experts=8,
        moe_intermediate_size=704,
        attention_k_eq_v=True,
        num_global_key_value_heads=2,
        hidden_size_per_layer_input=0,
    ),
    "Qwen/Qwen3.5-9B": shape("qwen3_5_text", 248320, 4096, 32, 12288, 16, 4),
    "Qwen/Qwen3.5-4B": shape("qwen3_5_text", 248320, 2560, 32, 9216, 16, 4),
    "openai/gpt-oss-20b": shape(
        "gpt_oss",
        201088,
        2880,
        24,
        2880,
        64,
        8,
        num_local_experts=32,
        quantization_config={"quant_method": "mxfp4"},
    ),
    "google/gemma-4-E4B-it": shape(
        "gemma4_text", 262144, 2560, 42, 10240, 8, 2, num_kv_shared_layers=18
    ),
    SMALL.name: shape("smollm3", 128256, 2048, 36, 11008, 16, 4),
    QUICK.name: shape("granite", 100352, 1024, 28, 2048, 16, 4),
}


@pytest.mark.parametrize("name", [entry.name for entry in CATALOG])
def test_the_catalogs_sizes_are_those_that_the_engine_counts(name):
    import torch  # noqa: F401 (or each config is read in a process of its own)

    written, counted = entry_named(name).size, ModelSize.of(ModelConfig.of(SHAPES[name]))
    assert written.geometry == counted.geometry
    for field in (
        "layer_weights",
        "active_weights",
        "expert_weights",
        "table_weights",
        "stored_weights",
        "attention_works",
    ):
        assert getattr(written, field) == pytest.approx(getattr(counted, field), rel=0.005)
