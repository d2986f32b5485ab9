"""Chooses the back end for this machine."""

import logging
import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from hearth_kernels.ops import Backend, Quantization

if TYPE_CHECKING:
    from hearth_kernels.gpu.device import Gpu

logger = logging.getLogger(__name__)

REFERENCE = "reference"
CPU = "cpu"  # the fastest instruction set, even where there is a GPU
PLAIN_GPU = "pytorch"
INTERPRETER = "triton-interpreter"


class NoGpuError(Exception):
    """There is a driver, but no GPU that can be used. The message says what to do."""


def choose_backend(
    quantization: Quantization | None,
    threads: int,
    cache_dir: Path,
    kernels: str | None = None,
    *,
    on_packing: Callable[[float], None] | None = None,
) -> Backend:
    """`kernels` forces an instruction set by its name, or one of the above.

    While `load` packs weights for the CPU, `on_packing` is told the share done, from 0 to 1.
    """
    if kernels in (None, PLAIN_GPU, INTERPRETER):
        if gpu := _interpreter() if kernels == INTERPRETER else _gpu():
            import torch

            from hearth_kernels.gpu.backend import GpuBackend

            torch.set_num_threads(threads)
            use_triton = kernels != PLAIN_GPU
            return GpuBackend(gpu, quantization or "none", cache_dir, use_triton=use_triton)
        if kernels:
            raise ValueError(f"The {kernels} kernels need a GPU, and there is none.")
    if kernels != REFERENCE:
        try:
            from hearth_kernels.cpu.backend import CpuBackend
        except ImportError as error:
            logger.warning(
                "The C++ kernels cannot be loaded (%s). The PyTorch reference runs instead, "
                "unquantized and many times slower. Reinstall Hearth to build them.",
                error,
            )
        else:
            instructions = None if kernels == CPU else kernels
            return CpuBackend(quantization or "int8", threads, cache_dir, instructions, on_packing)
    from hearth_kernels.reference import ReferenceBackend

    return ReferenceBackend(threads)


def find_gpu() -> "Gpu | None":
    # Importing PyTorch costs seconds and 200 MB, so look for the driver first.
    has_driver = Path("/dev/nvidiactl").exists() or shutil.which("nvidia-smi")
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if hidden or not has_driver:
        return None
    import torch

    from hearth_kernels.gpu.device import CudaGpu

    if torch.version.cuda is None:
        raise NoGpuError(
            f"PyTorch {torch.__version__} is built without CUDA. Install a CUDA build."
        )
    try:
        return CudaGpu()
    except RuntimeError as error:
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        if "out of memory" in cause:
            raise NoGpuError("Its memory is full. nvidia-smi lists what holds it.") from error
        raise NoGpuError(
            f"PyTorch, built for CUDA {torch.version.cuda}, cannot use it: {cause}. Update the "
            "driver, or install the build of PyTorch that suits the driver and the card."
        ) from error


def _gpu() -> "Gpu | None":
    try:
        return find_gpu()
    except NoGpuError as error:
        logger.warning("FALLBACK: there is a GPU, but the CPU is used. %s", error)
        return None


def _interpreter() -> "Gpu":
    os.environ["TRITON_INTERPRET"] = "1"  # which Triton reads as it is imported
    from hearth_kernels.gpu.device import Gpu

    return Gpu()
