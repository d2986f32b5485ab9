"""Chooses the back end for this machine."""

import logging
import shutil
from pathlib import Path

from hearth_kernels.ops import Backend, Quantization

logger = logging.getLogger(__name__)

REFERENCE = "reference"


def choose_backend(
    quantization: Quantization | None, threads: int, cache_dir: Path, kernels: str | None = None
) -> Backend:
    """`kernels` forces an instruction set by its name, or the reference."""
    if kernels is None and quantization is None and (gpu := _gpu_backend(threads)):
        return gpu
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
            return CpuBackend(quantization or "int8", threads, cache_dir, kernels)
    from hearth_kernels.reference import ReferenceBackend

    return ReferenceBackend(threads)


def _gpu_backend(threads: int) -> Backend | None:
    # Importing PyTorch costs seconds and 200 MB, so look for the driver first.
    if not Path("/dev/nvidiactl").exists() and not shutil.which("nvidia-smi"):
        return None
    import torch

    from hearth_kernels.reference import ReferenceBackend

    if not torch.cuda.is_available():
        logger.warning("There is an NVIDIA driver, but PyTorch finds no GPU. Using the CPU.")
        return None
    return ReferenceBackend(threads, torch.device("cuda"))
