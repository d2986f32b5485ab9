import os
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


def flip(data, place):
    return data[:place] + bytes([data[place] ^ 1]) + data[place + 1 :]


def logits(folder):
    return all_logits(load(folder, folder, "int8"), TOKENS)


def test_an_engine_holds_no_pytorch_after_packing_and_its_second_start_packs_nothing(folder):
    program = """
import sys, pathlib
from inference.engine import Engine
from inference.options import EngineOptions
folder = pathlib.Path(sys.argv[1])
def start():
    Engine(EngineOptions(folder, quantization="int8", cache_dir=folder))
    (packed,) = (folder / "weights").glob("*.int8")
    return packed.stat().st_mtime_ns
print(start() == start(), "torch" in sys.modules, "transformers" in sys.modules)
"""
    environment = os.environ | {"HEARTH_CACHE": str(folder)}
    output = subprocess.check_output([sys.executable, "-c", program, folder], env=environment)
    assert output.split() == [b"True", b"False", b"False"]


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:3],
        lambda data: data[: len(data) // 2],
        lambda data: flip(data, 100_000),
        lambda data: flip(data, data.rindex(b", ", 0, data.rindex(b", ")) - 1),
        lambda data: data[:98304] + data[102400:106496] + data[98304:102400] + data[106496:],
    ],
    ids=["empty", "three bytes", "cut in half", "one bit", "an offset", "two pages swapped"],
)
def test_a_damaged_file_is_packed_again(folder, damage):
    logits(folder)
    (packed,) = (folder / "weights").glob("*.int8")
    whole = packed.read_bytes()
    packed.write_bytes(damage(whole))

    logits(folder)

    assert packed.read_bytes() == whole


def test_a_damaged_row_of_a_table_is_refused_when_read_and_packed_again_at_the_next_start(folder):
    expected = logits(folder)
    (packed,) = (folder / "weights").glob("*.int8")
    packed.write_bytes(flip(packed.read_bytes(), 10))

    with pytest.raises(OSError, match=r"is damaged\. Restart"):
        logits(folder)

    np.testing.assert_array_equal(logits(folder), expected)


def test_new_weights_in_the_same_folder_replace_the_packed_ones(folder):
    before = logits(folder)
    random_model(folder, seed=1)
    assert not np.allclose(logits(folder), before, atol=0.5)
    assert len(list((folder / "weights").glob("*.int8"))) == 1


def test_the_reference_runs_and_says_so_where_the_module_cannot_load(monkeypatch, caplog, tmp_path):
    monkeypatch.setitem(sys.modules, "hearth_kernels.cpu.backend", None)
    assert "reference" in choose_backend("int8", 1, tmp_path).name
    assert "C++ kernels cannot be loaded" in caplog.text
