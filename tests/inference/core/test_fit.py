"""Memory is planned for every pool, and for weights as they are kept."""

from dataclasses import replace

import pytest

from inference.assembly import Assembly
from inference.models.config import ModelConfig
from inference.models.fit import FreeMemory
from inference.models.size import ModelSize
from inference.options import EngineOptions, ModelError
from tests.support.models import FAMILIES, random_model

GB = 10**9


def size_of(model_type, **config):
    """transformers' defaults are the sizes of a published model."""
    return ModelSize.of(ModelConfig.of({"model_type": model_type, **config}))


@pytest.mark.parametrize("family", ["qwen3.5", "gemma 4 e"])
def test_the_plan_is_what_the_pools_take(family, tmp_path):
    random_model(tmp_path, **FAMILIES[family])
    options = EngineOptions(tmp_path, threads=1, kv_tokens=5000, cache_dir=tmp_path)
    parts = Assembly(options)
    parts.cache.close()

    planned = FreeMemory.assumed(0, None, on_gpu=False).cache_bytes(
        ModelSize.of(ModelConfig.read(tmp_path)), 5000
    )

    pools = parts.stepper.stats().pools
    assert len(pools) == 2
    assert planned == sum(pool.blocks_total * pool.block_bytes for pool in pools)


@pytest.mark.parametrize("model_type", ["qwen3_5_text", "gemma3_text"])
def test_the_pools_fill_what_the_weights_leave_of_a_gpu(model_type):
    size, memory = size_of(model_type), FreeMemory.assumed(24 * GB, None, on_gpu=True)
    left = memory.free - memory.weight_bytes(size) - memory.working_bytes(size)
    tokens = memory.kv_tokens(size, None, 0)
    assert memory.cache_bytes(size, tokens) <= left < memory.cache_bytes(size, tokens + 16)


def test_windows_leave_room_for_a_longer_context():
    size, memory = size_of("gemma3_text", sliding_window=1024), FreeMemory(8 * GB, False, 4.5, 16)
    caches = tuple(replace(cache, window=None) for cache in size.geometry.caches)
    unwindowed = replace(size, geometry=replace(size.geometry, caches=caches))
    assert memory.kv_tokens(size, None, None) > 2.5 * memory.kv_tokens(unwindowed, None, None)


def test_a_model_is_refused_if_its_fewest_states_do_not_fit():
    size, memory = size_of("qwen3_5_text"), FreeMemory(0, False, 4.5, 16)
    weights = int(memory.weight_bytes(size))
    replace(memory, free=weights + GB // 2).require(size)
    with pytest.raises(ModelError, match="free in memory"):
        replace(memory, free=weights + GB // 4).require(size)


def test_a_cpu_keeps_mxfp4_experts_at_four_bits_and_requantizes_awq():
    memory = FreeMemory.assumed(0, "int8", on_gpu=False)
    gpt_oss_20b = {"num_hidden_layers": 24, "num_local_experts": 32}
    mxfp4 = size_of("gpt_oss", **gpt_oss_20b, quantization_config={"quant_method": "mxfp4"})
    awq = size_of("llama", quantization_config={"quant_method": "awq", "group_size": 128})

    others = mxfp4.layer_weights - mxfp4.expert_weights + mxfp4.head_weights
    assert (
        4.25 <= (memory.weight_bytes(mxfp4) - others * 8.25 / 8) * 8 / mxfp4.expert_weights <= 4.5
    )
    assert memory.weight_bytes(awq) == memory.weight_bytes(size_of("llama"))
