"""The hub's real client against a repository of GGUF files on loopback."""

import pytest

from inference import vetting
from inference.hub import config_folder, is_cached, model_folder
from inference.models.config import ModelConfig
from inference.options import EngineOptions, ModelError
from tests.support.gguf_files import converted, rewritten
from tests.support.hub import local_hub


@pytest.fixture
def hub(tmp_path, monkeypatch):
    def variant(*changes):
        return rewritten(converted("qwen3"), tmp_path / "variant.gguf", *changes).read_bytes()

    rewritten(converted("qwen3"), tmp_path / "m-Q8_0.gguf", split_max_tensors=13)
    files = {f"Q8_0/{path.name}": path.read_bytes() for path in tmp_path.glob("m-*")} | {
        "m-Q4_K_M.gguf": variant({"general.description": "A long header. " * 9000}),
        "m-UD-Q4_K_M.gguf": b"",
        "m-BF16.gguf": b"",
        "mmproj-F16.gguf": b"",
        "m-Q2_K.gguf": variant()[:-1000],
        "m-Q5_K_M.gguf": variant({"general.architecture": "rwkv7"}),
        "m-Q6_K.gguf": variant({"qwen3.attention.head_count": 4}),
    }
    with local_hub(monkeypatch, tmp_path / "hub") as server:
        server.repos["team/model"] = files
        yield server


def fetch(name):
    return model_folder(
        name,
        vet=lambda folder: vetting.check_fit(EngineOptions(folder, threads=1, kernels="cpu")),
        vet_download=lambda download: vetting.check_download(download, None),
    )


@pytest.mark.parametrize("range_status", [206, 200])
def test_a_type_names_its_file_or_files_and_they_are_downloaded_once(hub, range_status):
    hub.range_status, files = range_status, hub.repos["team/model"]
    wanted = {"q4_k_m": ["m-Q4_K_M.gguf"], "Q8_0": sorted(f for f in files if "Q8_0" in f)}
    for quant, names in wanted.items():
        assert not is_cached(f"team/model:{quant}")
        links = sorted(fetch(f"team/model:{quant}").glob("*.gguf"))
        assert [link.read_bytes() for link in links] == [files[name] for name in names]
    assert len(hub.downloaded) == 3

    hub.repos.clear()
    assert is_cached("team/model:Q8_0")
    assert len(list(fetch("hf.co/team/model:Q8_0").glob("*.gguf"))) == 2


def test_a_models_size_is_known_from_its_header(hub):
    assert ModelConfig.read(config_folder("team/model:Q4_K_M")).hidden_size == 72
    assert hub.downloaded == []


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("team/model:Q2_K", "has been cut short"),
        ("team/model:BF16", "not a GGUF file"),
        ("team/model:Q5_K_M", "has the architecture rwkv7"),
        ("team/model:Q6_K", r"q_proj.weight is F32 \[768, 72\]"),
        ("team/model:F16", "It has BF16, Q2_K, Q4_K_M, Q5_K_M, Q6_K, Q8_0, UD-Q4_K_M: name one"),
        ("team/model", "as in team/model:Q4_K_M"),
        ("team/typo:Q8_0", "no model of that name"),
    ],
)
def test_what_cannot_run_is_refused_before_its_weights_come(hub, name, cause):
    with pytest.raises(ModelError, match=cause):
        fetch(name)
    assert hub.downloaded == []


def test_so_is_what_does_not_fit(hub, monkeypatch):
    monkeypatch.setattr("inference.hardware.usable_memory", lambda: 100_000)
    with pytest.raises(ModelError, match="would fit"):
        fetch("team/model:Q4_K_M")
    assert hub.downloaded == []
