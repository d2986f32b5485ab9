import subprocess
import sys

import numpy as np
import pytest

from hearth_kernels.backends import choose_backend
from tests.support.models import all_logits, load, random_model

TOKENS = list(range(20))


@pytest.fixture
def folder(tmp_path):
    random_model(tmp_path)
    return tmp_path


def logits(folder):
    return all_logits(load(folder, folder, "int8"), TOKENS)


def test_a_second_start_maps_the_packed_weights_and_needs_no_pytorch(folder):
    logits(folder)
    program = """
import sys, pathlib
from inference.engine import Engine
from inference.options import EngineOptions
folder = pathlib.Path(sys.argv[1])
Engine(EngineOptions(folder, quantization="int8", cache_dir=folder))
print("torch" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", program, folder]).strip() == b"False"


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:3],
        lambda data: data[: len(data) // 2],
        lambda data: data[:100_000] + bytes([data[100_000] ^ 1]) + data[100_001:],
    ],
    ids=["empty", "three bytes", "cut in half", "one bit"],
)
def test_a_damaged_file_is_packed_again(folder, damage):
    logits(folder)
    (packed,) = (folder / "weights").glob("*.int8")
    whole = packed.read_bytes()
    packed.write_bytes(damage(whole))

    logits(folder)

    assert packed.read_bytes() == whole


def test_new_weights_in_the_same_folder_replace_the_packed_ones(folder):
    before = logits(folder)
    random_model(folder, seed=1)
    assert not np.allclose(logits(folder), before, atol=0.5)
    assert len(list((folder / "weights").glob("*.int8"))) == 1


def test_the_reference_runs_and_says_so_where_the_module_cannot_load(monkeypatch, caplog, tmp_path):
    monkeypatch.setitem(sys.modules, "hearth_kernels.cpu.backend", None)
    assert "reference" in choose_backend("int8", 1, tmp_path).name
    assert "C++ kernels cannot be loaded" in caplog.text
