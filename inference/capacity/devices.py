"""What an estimate knows of a device: from its data sheet, or from probes of this machine."""

import os
from dataclasses import dataclass

from hearth_kernels.backends import CPU, NoGpuError, find_gpu
from hearth_kernels.ops import Quantization, Rates
from inference import hardware
from inference.options import ModelError

# Shares of a data sheet's peaks that a GPU is assumed to sustain. None has been measured.
BANDWIDTH_SHARE, ARITHMETIC_SHARE = 0.7, 0.5
ATTENTION_SHARE = 0.5  # of the sustained arithmetic, wherever no probe has timed it


@dataclass(frozen=True)
class Device:
    name: str
    source: str  # of its figures
    on_card: bool  # a GPU. The name is part of `hearth capacity --json`
    memory: int
    rates: Rates
    price: float | None = None  # for an hour


def _gpu(name: str, gigabytes: int, bandwidth: int, tflops: int, price: float) -> Device:
    """TFLOPS are dense, in bfloat16 with float32 sums: the kernels widen every weight to that."""
    arithmetic = tflops * 1e12 * ARITHMETIC_SHARE
    rates = Rates(bandwidth * 1e9 * BANDWIDTH_SHARE, arithmetic, arithmetic * ATTENTION_SHARE)
    return Device(name, "data sheet", True, gigabytes * 10**9, rates, price)


GPUS = {
    "l4": _gpu("L4", 24, 300, 121, 0.8),
    "rtx-4090": _gpu("RTX 4090", 24, 1008, 165, 0.5),
    "l40s": _gpu("L40S", 48, 864, 362, 1.2),
    "a100": _gpu("A100 SXM", 80, 2039, 312, 1.8),
    "h100": _gpu("H100 SXM", 80, 3350, 989, 3.0),
    "h200": _gpu("H200 SXM", 141, 4800, 989, 4.0),
}


def this_machine(quantization: Quantization | None, threads: int | None) -> Device:
    """Its GPU if the engine would use one, or else its cores."""
    kernels = os.environ.get("HEARTH_KERNELS") or None
    try:
        card = None if kernels else find_gpu()
    except NoGpuError as error:
        raise ModelError(f"{error} To probe the CPU instead, set HEARTH_KERNELS=cpu.") from error
    if card:
        from hearth_kernels.gpu import probes as gpu

        return Device(card.name, "probed", True, card.memory, gpu.sustained_rates(card))
    threads = threads or hardware.usable_cores()
    try:
        from hearth_kernels.cpu import probes as cpu

        instructions = None if kernels == CPU else kernels
        rates = cpu.sustained_rates(quantization or "int8", threads, instructions)
    except (ImportError, ValueError, OSError) as error:
        raise ModelError(
            f"The C++ kernels cannot be probed ({error}). Give --device and its figures instead."
        ) from error
    name = f"This machine, {threads} thread{'s' * (threads > 1)}"
    return Device(name, "probed", False, hardware.total_memory(), rates)
