"""The GPU back end without a GPU: in Triton's interpreter, and on fake tensors."""

from contextlib import contextmanager
from unittest import mock

import torch
from torch._subclasses import FakeTensorMode
from triton.runtime.jit import KernelInterface

from hearth_kernels.gpu import plain
from hearth_kernels.gpu.backend import GpuBackend
from hearth_kernels.gpu.device import CudaGpu, Gpu
from hearth_kernels.gpu.kernels import Kernels
from hearth_kernels.gpu.runner import GpuRunner


def interpreted(cache_dir, quantization="none", *, use_triton=True, **facts):
    gpu = Gpu()
    vars(gpu).update(facts)
    return GpuBackend(gpu, quantization, cache_dir, use_triton=use_triton)


@contextmanager
def unchecked():
    """Skips the check at the start, which would put PyTorch in a faulty kernel's place."""
    with (
        mock.patch.object(GpuRunner, "_check_kernels"),
        mock.patch.object(GpuRunner, "_capture_graphs"),
    ):
        yield


class FakeGpu(Gpu):
    """Its tensors are not on the host, and hold nothing. Reading one is an error.

    The device is not called CUDA, since a CPU build of PyTorch cannot index such fake tensors.
    """

    device, dtype, processors = torch.device("meta"), torch.bfloat16, 128
    graph_rows, probe_rows = (1, 64), CudaGpu.probe_rows


@contextmanager
def fake_launches():
    """Yields the list of (kernel, arguments, options) that would have been launched."""
    launches = []

    def launcher(kernel, grid):
        def launch(*arguments, **options):
            assert min(grid) > 0, grid
            assert max(grid[1:], default=0) < 1 << 16, grid
            for tensor in (each for each in arguments if isinstance(each, torch.Tensor)):
                assert tensor.device == FakeGpu.device, kernel
                assert tensor.is_contiguous() or tensor[0].is_contiguous(), kernel
            launches.append((kernel, arguments, options))

        return launch

    def mix_experts(x, *_):
        return x

    def agree(*_, **__):
        return True

    def passes(kernels, name, attempt, expected):
        attempt()
        kernels.verdicts[name] = None
        return True

    with (
        FakeTensorMode(allow_non_fake_inputs=True),
        mock.patch.object(KernelInterface, "__getitem__", launcher),
        mock.patch.object(Kernels, "passes", passes),
        # A fake tensor cannot say which experts were chosen, or whether scales fit a small form.
        mock.patch.multiple(torch, equal=agree, allclose=agree),
        mock.patch.object(plain, "mix_experts", mix_experts),
    ):
        yield launches
