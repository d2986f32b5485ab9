"""Files on this machine: what is derived from them, and which are refused."""

import json
import struct

import numpy as np
import pytest

from inference.hub import model_folder
from inference.models.decoder import Decoder
from inference.options import ModelError
from tests.support.gguf_files import converted, rewritten

UP = "blk.0.ffn_up.weight"


def qwen3(path, *changes, **options):
    return str(rewritten(converted("qwen3"), path, *changes, **options))


def test_the_folder_is_derived_once_and_again_when_the_file_changes(tmp_path):
    settings = {"tokenizer.chat_template": "Hi", "general.sampling.temp": 0.7}
    settings["tokenizer.ggml.eos_token_id"] = 7
    folder = model_folder(name := qwen3(tmp_path / "a.gguf", settings))
    assert (folder / "chat_template.jinja").read_text() == "Hi"
    generation = json.loads((folder / "generation_config.json").read_text())
    assert generation == {"eos_token_id": [7], "temperature": 0.7, "do_sample": True}

    fingerprint = Decoder(folder).fingerprint
    assert Decoder(model_folder(name)).fingerprint == fingerprint
    assert model_folder(qwen3(tmp_path / "a.gguf", {"qwen3.context_length": 2048})) == folder
    assert Decoder(folder).config.context_length == 2048
    assert Decoder(folder).fingerprint != fingerprint


def at(marker, offset, value):
    def change(data):
        place = data.index(marker) + len(marker) + offset
        return data[:place] + value + data[place + len(value) :]

    return change


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda data: b"", "not a GGUF file"),
        (lambda data: b"<html>" + data, "not a GGUF file: it begins with b'<htm'"),
        (lambda data: data[:1000], "ends inside its header"),
        (lambda data: data[:-100], "has been cut short"),
        (at(b"GGUF", 0, struct.pack("<I", 9)), "version 9"),
        (at(b"GGUF", 0, struct.pack(">I", 3)), "big-endian"),
        (at(b"GGUF", 4, struct.pack("<Q", 1 << 60)), "a count that cannot be right"),
        (at(b"tokenizer.ggml.tokens", 8, struct.pack("<Q", 1 << 60)), "ends inside its header"),
        (at(UP.encode(), 4, struct.pack("<Q", 1 << 62)), "has been cut short"),
        (at(UP.encode(), 20, struct.pack("<I", 142)), "as type 142.*Q4_K_M"),
        (at(UP.encode(), 20, struct.pack("<I", 12)), "a shape that cannot be right"),
    ],
)
def test_a_damaged_file_is_refused_with_the_cause(tmp_path, change, cause):
    (path := tmp_path / "bad.gguf").write_bytes(change(converted("qwen3").read_bytes()))
    with pytest.raises(ModelError, match=cause):
        model_folder(str(path))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"general.architecture": "rwkv7"}, "architecture rwkv7.*gemma4.*safetensors"),
        ({"general.type": "adapter"}, "not a language model"),
        ({"qwen3.pooling_type": 3}, "embeds or ranks"),
        ({"qwen3.block_count": None}, "lacks qwen3.block_count"),
        ({"qwen3.block_count": 1 << 30}, "claims 1073741824 layers"),
        ({"qwen3.attention.head_count": "six"}, "num_attention_heads"),
        ({"qwen3.rope.scaling.type": "new"}, "RoPE scaling of the kind new"),
        ({"tokenizer.ggml.model": "t5"}, "tokenizer of the kind t5"),
        ({"tokenizer.ggml.merges": ["no such"]}, "vocabulary cannot be used"),
        ({"split.count": 2}, "split into 2 files, and 1 were found"),
    ],
)
def test_a_model_that_would_not_run_rightly_is_refused(tmp_path, settings, cause):
    with pytest.raises(ModelError, match=cause):
        Decoder(model_folder(qwen3(tmp_path / "bad.gguf", settings)))


def test_a_recurrent_layers_stated_width_is_checked_before_it_is_laid_out(tmp_path):
    path = rewritten(converted("qwen3.5"), tmp_path / "a.gguf", {"qwen35.ssm.inner_size": 1 << 24})
    with pytest.raises(ModelError, match=r"no ssm_out\.weight of the width"):
        model_folder(str(path))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda up: {UP: up, "blk.0.ffn_up.scale": up[0]}, "blk.0.ffn_up.scale.*no place"),
        (lambda up: {}, "lack model.layers.0.mlp.up_proj.weight"),
        (lambda up: up[:-1], r"up_proj.weight is F32 \[149, 72\]"),
        (lambda up: up * np.inf, f"{UP} holds values that are not numbers"),
    ],
)
def test_a_tensor_that_is_unknown_missing_or_spoilt_is_named(tmp_path, change, cause):
    name = qwen3(tmp_path / "bad.gguf", (), lambda name, old: change(old) if name == UP else old)
    with pytest.raises(ModelError, match=cause):
        Decoder(model_folder(name)).checkpoint.stored["model.layers.0.mlp.up_proj.weight"].read()


def test_a_missing_file_is_named_and_a_folder_of_files_says_what_to_name(tmp_path):
    qwen3(tmp_path / "split.gguf", split_max_tensors=9)
    (tmp_path / "split-00003-of-00003.gguf").unlink()
    with pytest.raises(ModelError, match=r"no file .*split-00003-of-00003"):
        model_folder(str(tmp_path / "split-00001-of-00003.gguf"))
    with pytest.raises(ModelError, match=r"holds GGUF files\. Name one"):
        model_folder(str(tmp_path))
