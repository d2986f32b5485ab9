"""The catalog as an admin sees it: how each model would run if it were added on this machine."""

from hearth_kernels.ops import Quantization
from inference import hub
from inference.catalog import choice
from inference.catalog.entries import CATALOG, Entry
from inference.catalog.machine import Machine
from inference.protocol import Offer, Offers

_BITS = {"none": 32, "int8": 8, "int4": 4}


def offers(machine: Machine, quantization: Quantization | None) -> Offers:
    models = [_offer(entry, machine, quantization) for entry in CATALOG]
    return Offers(machine=str(machine), models=models)


def _offer(entry: Entry, machine: Machine, quantization: Quantization | None) -> Offer:
    """An added model is reckoned on the CPU, as the engine's own takes most of a GPU."""
    needed, room = choice.memory_needed(entry, quantization), choice.memory_for_models(machine)
    too_large = f"This machine has only {room / 1e9:.1f} GB of memory to spare for models."
    on_gpu = machine.gpu and choice.on_gpu(entry, machine.gpu, quantization)
    return Offer(
        name=entry.name,
        summary=entry.summary,
        license=entry.license,
        bits=int(entry.size.stored_bits or _BITS[quantization or entry.cpu_quantization]),
        download_bytes=0 if hub.is_cached(entry.name) else int(entry.download_bytes),
        memory_bytes=needed,
        tokens_per_second=choice.on_cpu(entry, machine, quantization).tokens_per_second or 0,
        obstacle=too_large if needed > room else None,
        gpu_tokens_per_second=on_gpu.tokens_per_second if on_gpu else None,
    )
