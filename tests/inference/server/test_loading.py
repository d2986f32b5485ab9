"""From a name, or none, to a served model, with a hub on loopback and tiny random weights."""

import json
import logging
from dataclasses import replace

import pytest
from safetensors.torch import load_file, save

from inference import hardware
from inference.catalog.entries import FORMER_DEFAULTS, QUICK, SMALL
from inference.catalog.machine import Device, Machine
from inference.hub import model_folder
from inference.options import EngineOptions, ModelError
from inference.server.loading import Loader
from tests.support.engines import SMALL_MODEL
from tests.support.hub import local_hub

WEIGHTS, INDEX = "model.safetensors", "model.safetensors.index.json"
NORM = "model.norm.weight"
OLD = FORMER_DEFAULTS[-1]


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    """A tiny model's files, and its tensors."""
    from transformers import LlamaConfig, LlamaForCausalLM

    folder, real = tmp_path_factory.mktemp("tiny"), model_folder(SMALL_MODEL)
    sizes = {"hidden_size": 64, "intermediate_size": 64, "num_attention_heads": 2}
    config = LlamaConfig(vocab_size=49152, num_hidden_layers=1, tie_word_embeddings=True, **sizes)
    LlamaForCausalLM(config).half().save_pretrained(folder)
    paths = [*folder.iterdir(), real / "tokenizer.json", real / "tokenizer_config.json"]
    return {path.name: path.read_bytes() for path in paths}, load_file(folder / WEIGHTS)


@pytest.fixture
def hub(published, monkeypatch, tmp_path):
    machine = Machine(2, Device(8 * 10**9, 40e9))
    monkeypatch.setattr(Machine, "here", lambda *_, **__: machine)
    with local_hub(monkeypatch, tmp_path / "hub") as server:
        server.files, server.tensors = map(dict, published)
        server.repos["team/model"] = server.files
        yield server


@pytest.fixture
def load(tmp_path, caplog):
    def load(name=None, **settings):
        options = EngineOptions(tmp_path, threads=1, kv_tokens=64, cache_dir=tmp_path, **settings)
        loader = Loader(lambda folder: replace(options, model=folder), None, True, load.news.append)
        model = loader.load(name)
        model.engine.close()
        return model.card()

    caplog.set_level(logging.INFO)
    load.news = []
    return load


def cut_short(hub):
    hub.files[WEIGHTS] = hub.files[WEIGHTS][:-100]


def not_safetensors(hub):
    hub.files[WEIGHTS] = b"version 1 of a pointer to a large file"


def garbled(hub):
    hub.files[WEIGHTS] = (4).to_bytes(8, "little") + b"[{}]"


def lacks_a_tensor(hub):
    del hub.tensors[NORM]
    hub.files[WEIGHTS] = save(hub.tensors)


def misshapen(hub):
    hub.files[WEIGHTS] = save(hub.tensors | {NORM: hub.tensors[NORM][:8]})


def lacks_a_shard(hub):
    hub.files["a.safetensors"] = hub.files.pop(WEIGHTS)
    hub.files[INDEX] = json.dumps({"weight_map": {"x": "a.safetensors", "y": "../b"}}).encode()


def only_gguf(hub):
    hub.repos["team/model"] = {"model-Q4_K_M.gguf": b"GGUF"}


def only_pickles(hub):
    hub.files["pytorch_model.bin"] = hub.files.pop(WEIGHTS)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (cut_short, "bytes, and its header calls for .* Use another copy"),
        (not_safetensors, "does not begin with a whole safetensors header"),
        (garbled, "its header cannot be read"),
        (lacks_a_tensor, f"team/model lack {NORM}. Use another copy"),
        (misshapen, rf"{NORM} is F16 \[8\], but config.json calls for"),
        (lacks_a_shard, "its index names ../b, which it lacks"),
        (only_gguf, "as in team/model:Q4_K_M"),
        (only_pickles, "Look for a copy of it in that format"),
    ],
)
def test_a_damaged_model_is_refused_before_its_weights_come(hub, load, damage, cause):
    damage(hub)
    with pytest.raises(ModelError, match=cause):
        load("team/model")
    assert set(hub.downloaded) <= {"config.json", INDEX}


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("tokenizer.json", b'{"model"', "tokenizer.json"),
        ("chat_template.jinja", b"{% if", "template is damaged"),
        ("chat_template.jinja", b"\xff\xfe", "chat_template.jinja cannot be read"),
    ],
)
def test_a_damaged_tokenizer_or_template_is_refused_before_the_weights_come(
    hub, load, file, content, cause
):
    hub.files[file] = content
    with pytest.raises(ModelError, match=cause):
        load("team/model")
    assert WEIGHTS not in hub.downloaded


def test_a_mirror_that_ignores_ranges_is_checked_too_and_one_that_refuses_them_is_used(hub, load):
    cut_short(hub)
    hub.range_status = 200
    with pytest.raises(ModelError, match="its header calls for"):
        load("team/model")
    hub.range_status = 416
    with pytest.raises(ModelError, match="Download it again"):
        load("team/model")


@pytest.mark.parametrize(("free", "remedy"), [(10**6, "HF_HOME"), (7 * 10**6, "HEARTH_CACHE")])
def test_the_disk_must_hold_the_download_and_the_packed_weights(
    hub, load, monkeypatch, free, remedy
):
    monkeypatch.setattr(hardware, "free_disk", lambda _: free)
    with pytest.raises(ModelError, match=f"Make room, or set {remedy}"):
        load("team/model")
    assert hub.downloaded == ["config.json"]


def test_the_default_is_announced_fetched_once_and_packed_with_progress(
    hub, load, caplog, tmp_path
):
    shard = "model.safetensors-00001-of-00001.safetensors"
    hub.files[shard] = hub.files["consolidated.safetensors"] = hub.files.pop(WEIGHTS)
    hub.files[INDEX] = json.dumps({"weight_map": dict.fromkeys(hub.tensors, shard)}).encode()
    hub.repos[SMALL.name] = hub.files | {"original/model.safetensors": b"another copy"}

    card = load()

    assert (card["id"], card["quick_model"], card.get("notice")) == (SMALL.name, QUICK.name, None)
    assert card["replaces"] == sorted(FORMER_DEFAULTS)  # and none that needed a GPU
    assert [file for file in hub.downloaded if file.endswith(".safetensors")] == [shard]
    assert [path.suffix for path in tmp_path.glob("weights/*.int?")] == [".int4"]
    said = caplog.text
    assert said.index(f"the default is {SMALL.name} in int4") < said.index("Downloading")
    assert "Packing: 0%." in said
    assert f"Downloading {SMALL.name} (0.0 GB): 100%." in load.news
    assert f"Packing {SMALL.name} for its first use: 0%." in load.news


def test_a_default_that_cannot_be_had_gives_way_to_the_next_until_it_can(hub, load, caplog):
    hub.repos[QUICK.name] = hub.files
    card = load()
    assert (card["id"], card["quick_model"]) == (QUICK.name, None)
    assert f"It stands in for {SMALL.name}" in card["notice"]
    assert f"Falling back to {QUICK.name}." in caplog.text

    hub.repos[SMALL.name] = hub.files
    card = load()
    assert (card["id"], QUICK.name in card["replaces"]) == (SMALL.name, True)


def test_an_installation_that_cannot_reach_the_hub_goes_on_with_the_model_it_has(hub, load):
    hub.repos[OLD] = hub.files
    model_folder(OLD)
    hub.shutdown()
    hub.server_close()
    card = load()
    assert card["id"] == OLD
    assert "the hub cannot be reached" in card["notice"]
    with pytest.raises(ModelError, match="team/model is not in the cache"):
        load("team/model")


def test_a_named_model_and_its_quantization_win(hub, load, tmp_path):
    hub.repos[SMALL.name] = hub.files
    card = load(SMALL.name, quantization="int8")
    assert not card.keys() & {"replaces", "quick_model"}
    assert [path.suffix for path in tmp_path.glob("weights/*.int?")] == [".int8"]
