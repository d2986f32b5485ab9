"""On fake tensors, mixing devices is an error, and so is waiting for a value."""

from unittest.mock import Mock

import numpy as np
import pytest
import torch

from hearth_kernels.backends import NoGpuError, find_gpu
from hearth_kernels.gpu import device
from hearth_kernels.gpu.backend import GpuBackend
from hearth_kernels.gpu.self_test import SelfTestNetwork
from hearth_kernels.ops import Draw, Filters, Span, StateUse
from tests.support.gpus import FakeGpu, fake_launches

TOKENS = np.array([3, 5])
DRAWS = [
    Draw(0, Filters(0.7, 5, 0.9, 0.1), 1, (TOKENS, 1.2), (TOKENS, np.ones(2, np.float32))),
    Draw(1, Filters(0), 0, allowed=np.ones(94, np.int32), alternatives=3),
    Draw(1, Filters(0), 0, token=7, alternatives=0),
]


def span(length, position, outputs, image=()):
    state = StateUse(0 if position else None, [(length, position % 3)])
    return Span([1] * length, position, [[0, 1, 2]] * 3, outputs, image, state)


@pytest.mark.parametrize(("quantization", "use_triton"), [("none", True), ("int4", False)])
def test_steps_and_sampling_stay_on_the_gpu(tmp_path, quantization, use_triton):
    image = [(1, np.zeros((2, 512), np.float32))]
    steps = [
        [span(40, 0, 1, image), span(1, 20, 1)],
        [span(3, 40, 3, image)],
    ]
    gpu = FakeGpu()
    gpu.graph_rows, gpu.probe_rows = (4,), 24
    with fake_launches() as launches:
        backend = GpuBackend(gpu, quantization, tmp_path, use_triton=use_triton)
        runner = backend.load(SelfTestNetwork(), [8] * 4)
        for spans in steps:
            assert runner.run(spans).tabulate(DRAWS).device == FakeGpu.device
        assert len(runner.run([span(40, 0, 0)])) == 0
    assert bool(launches) == use_triton


def test_a_tensor_on_the_wrong_device_is_caught(tmp_path):
    with fake_launches():
        runner = GpuBackend(FakeGpu(), "none", tmp_path, use_triton=False).load(
            SelfTestNetwork(), [8] * 4
        )
        runner._weights.vectors["biases"] = torch.ones(4)
        with pytest.raises(RuntimeError, match="device"):
            runner.run([span(1, 0, 1)])


@pytest.mark.parametrize(
    ("error", "advice"),
    [
        ("out of memory", "Its memory is full"),
        ("no kernel image is available", "Update the driver"),
    ],
)
def test_a_gpu_that_cannot_be_used_is_explained(monkeypatch, error, advice):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    monkeypatch.setattr("shutil.which", lambda name: name)
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(device, "CudaGpu", Mock(side_effect=RuntimeError(f"CUDA error: {error}")))
    with pytest.raises(NoGpuError, match=advice):
        find_gpu()
