import json
import os
import shutil
import subprocess
import sys

import pytest

from hearth_kernels.gpu import plain, triton
from hearth_kernels.gpu.device import Gpu
from inference.checkup import check_gpu
from tests.support.engines import ROOT, SMALL_MODEL


def test_the_check_of_a_gpu_tries_every_kernel_and_names_one_that_is_wrong(tmp_path, monkeypatch):
    """PyTorch stands in for Triton, whose interpreter would take minutes over this network."""
    for name in triton.__all__:
        monkeypatch.setattr(triton, name, getattr(plain, name))

    def mix_experts(x, chosen, shares, gate_and_up, down, *rest):
        mixed = plain.mix_experts(x, chosen, shares, gate_and_up, down, *rest)
        return mixed + (down.coding == "fp4")

    monkeypatch.setattr(triton, "mix_experts", mix_experts)
    gpu = Gpu()
    gpu.graph_rows = (2,)

    summary, fault = check_gpu(gpu, tmp_path)

    assert "15 kernels and graphs agree" in summary.detail
    assert (fault.subject, fault.state) == ("GPU's mix_experts fp4", "warning")


@pytest.mark.hardware
@pytest.mark.skipif(not shutil.which("nvidia-smi"), reason="needs an NVIDIA GPU")
@pytest.mark.timeout(900)
def test_every_kernel_and_graph_is_sound_on_this_gpu():
    hidden = ("TRITON_INTERPRET", "CUDA_VISIBLE_DEVICES")
    environment = {name: value for name, value in os.environ.items() if name not in hidden}
    command = [sys.executable, "-m", "inference.checkup", f"--model={SMALL_MODEL}"]
    output = subprocess.check_output(command, cwd=ROOT, env=environment, text=True)
    assert "Triton kernels on" in output
    assert {json.loads(line)["state"] for line in output.splitlines()} == {"ok"}, output
