"""Checkpoints that are already quantized, and weights that are read in parts."""

import dataclasses
from unittest import mock

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from hearth_kernels.backends import choose_backend
from hearth_kernels.weights import Quantized, Weight
from inference.models import storage
from inference.models.decoder import Decoder
from inference.options import ModelError
from tests.support.models import FAMILIES, all_logits, load, random_model
from tests.support.quantized import LAYOUTS, quantized_model

TOKENS = list(range(40))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_quantized_logits_match_transformers(tmp_path, layout):
    expected = quantized_model(tmp_path, layout)(torch.tensor([TOKENS])).logits[0]
    for kernels in (None, "reference"):
        found = all_logits(load(tmp_path, tmp_path, kernels=kernels), TOKENS)
        np.testing.assert_allclose(found, expected, atol=3e-4)


@pytest.mark.parametrize("layout", [None, "awq", "gptq by activation", "fp8 in blocks"])
def test_a_part_of_a_weight_is_that_part_of_the_whole(tmp_path, layout):
    quantized_model(tmp_path, layout) if layout else random_model(tmp_path)
    qkv = Decoder(tmp_path).stack.layers[0][0].parts[1].qkv.weight

    part = Weight.stacked([qkv.rows(60, 110), qkv.rows(3, 8)]).columns(33, 70)

    whole = qkv.read()
    assert torch.equal(part.read(), torch.cat([whole[60:110], whole[3:8]])[:, 33:70])
    assert isinstance(part.stored(), Quantized) == bool(layout)


def test_a_file_is_not_opened_again_for_each_of_its_tensors(tmp_path, monkeypatch):
    """That would take hours for a quantized mixture of experts, as each opening lists them all."""
    quantized_model(tmp_path, "gptq", **FAMILIES["mixtral"])
    opening = mock.Mock(wraps=storage.safe_open)
    monkeypatch.setattr(storage, "safe_open", opening)
    load(tmp_path, tmp_path, kernels="reference")
    assert opening.call_count == 1


@pytest.mark.parametrize(
    ("name", "damage", "cause"),
    [
        ("qzeros", lambda zeros: zeros[:1], r"qzeros is I32 \[1, 12\]"),
        ("g_idx", lambda groups: groups + 1, "groups that do not exist"),
        ("scales", lambda scales: scales / 0, "not numbers"),
    ],
)
def test_a_damaged_quantized_matrix_is_named(tmp_path, name, damage, cause):
    quantized_model(tmp_path, "gptq")
    path, name = tmp_path / "model.safetensors", f"model.layers.1.mlp.down_proj.{name}"
    tensors = load_file(path)
    save_file(tensors | {name: damage(tensors[name])}, path)
    with pytest.raises(ModelError, match=cause):
        load(tmp_path, tmp_path)


@pytest.mark.parametrize("kernels", [None, "reference"])
def test_the_shares_of_experts_that_are_held_apart_add_up(tmp_path, kernels):
    random_model(tmp_path, **FAMILIES["mixtral"])
    rows = np.random.default_rng(0).normal(size=(len(TOKENS), 72)).astype(np.float32)

    def share(start, stop):
        model, seen = Decoder(tmp_path), []
        normed, mixture = model.stack.layers[0][1].parts
        whole = mixture.experts
        held = {part: getattr(whole, part)[start:stop] for part in ("gate_and_up", "down")}
        experts = dataclasses.replace(whole, first=start, **held)

        def forward(ops):
            x = ops.receive(72, lambda x: x.copy_(torch.from_numpy(rows[: len(x)])))
            x = ops.norm(x, normed.norm)
            x = ops.experts(x, ops.linear(x, mixture.router), experts)
            return ops.select(ops.exchange(x, lambda x: seen.append(x.mul_(2).clone())))

        model.forward, model.name = forward, f"{start}-{stop}"
        runner = choose_backend("none", 2, tmp_path, kernels).load(model, [4])
        found = all_logits(runner, TOKENS, model.geometry)
        np.testing.assert_array_equal(found, seen[-1])
        return found

    assert np.abs(share(0, 1)).max() > 0.1
    np.testing.assert_allclose(share(0, 1) + share(1, 3), share(0, 3), atol=1e-5)
