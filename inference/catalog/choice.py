"""The default model: the best in the catalog that fits the machine and is fast enough on it."""

import time
from dataclasses import dataclass, replace

from hearth_kernels.backends import CPU
from hearth_kernels.ops import Quantization
from inference import hub
from inference.catalog import records
from inference.catalog.entries import (
    CATALOG,
    FORMER_DEFAULTS,
    FORMER_GPU_DEFAULTS,
    QUICK,
    SMALL,
    Entry,
    entry_named,
)
from inference.catalog.machine import Device, Machine
from inference.models.fit import FreeMemory
from inference.models.footprint import memory_on_cpu
from inference.options import EngineOptions

SLOWEST = 8  # tokens a second
CPU_TOKENS, _GPU_TOKENS = 8192, 16384  # that must fit beside the weights

_REST_BYTES, _REST_SHARE = 3e9, 0.25  # of memory, for the app, its other models and the system
_CUDA_CONTEXT_BYTES = 600_000_000
# Reading a prompt and packing are bound by arithmetic, which bandwidth says nothing of.
_ACTIVE_WEIGHTS_PER_CORE, _WEIGHTS_PER_CORE = 1.5e9, 5e9
# A chat that has left the cache is read again whole, which takes two cores minutes at 8,192.
_TOKENS_PER_CORE, _LONGEST_CPU_CONTEXT = 4096, 32768
_GPU_QUANTIZATIONS: tuple[Quantization, ...] = ("none", "int8", "int4")
_LOOKS = 200  # 40 s: the rest of Hearth starts beside the engine, and takes a core for 20
_SERVED = "defaults.json"


@dataclass(frozen=True)
class Choice:
    """A model, and how to run it where the settings leave that open."""

    name: str
    quantization: Quantization | None = None
    context: int | None = None
    kernels: str | None = None
    tokens_per_second: float | None = None

    def applied_to(self, options: EngineOptions) -> EngineOptions:
        return replace(
            options,
            quantization=options.quantization or self.quantization,
            context=options.context or self.context,
            kernels=options.kernels or self.kernels,
        )


def defaults(options: EngineOptions) -> tuple[Machine, list[Choice]]:
    """The default, and then what stands in for it."""
    machine = Machine.here(options)
    faster = replace(machine, cpu=replace(machine.cpu, bandwidth=2 * machine.cpu.bandwidth))
    best, if_faster = (ranked(each, options.quantization)[0] for each in (machine, faster))
    if machine.was_busy and best.name != if_faster.name:
        machine = Machine.here(options, looks=_LOOKS if machine.is_new else 1, measure_again=True)
    return machine, _with_former(ranked(machine, options.quantization), machine)


def named(name: str, options: EngineOptions) -> Choice:
    """A model of the catalog gets the bits that it would have as the default."""
    if (entry := entry_named(name)) is None:
        return Choice(name)
    return Choice(name, bits_for(entry, Machine.here(options).gpu))


def bits_for(entry: Entry, gpu: Device | None) -> Quantization | None:
    if gpu is None:
        return entry.cpu_quantization
    fitting = on_gpu(entry, gpu, None)
    return fitting.quantization if fitting else "int4"


def explained(default: Choice, machine: Machine) -> str:
    bits = f" in {default.quantization}" if default.quantization not in (None, "none") else ""
    speed = default.tokens_per_second
    speed_text = f", at about {speed:.0f} tokens a second" if speed else ""
    return f"With {machine}, the default is {default.name}{bits}{speed_text}."


def ranked(machine: Machine, quantization: Quantization | None = None) -> list[Choice]:
    """Those that suit it, the best first. The smallest is always the last."""
    if machine.gpu:
        fitting = (on_gpu(entry, machine.gpu, quantization) for entry in CATALOG[:-1])
        if good := [each for each in fitting if each and _is_fast(each)]:
            return [*good, Choice(QUICK.name)]
    suited = (entry for entry in CATALOG[:-1] if _suits_cpu(entry, machine, quantization))
    fast = filter(_is_fast, (on_cpu(entry, machine, quantization) for entry in suited))
    return [*fast, on_cpu(QUICK, machine, quantization)]


def on_cpu(entry: Entry, machine: Machine, quantization: Quantization | None) -> Choice:
    quantization = quantization or entry.cpu_quantization
    speed = machine.cpu.speed(entry.size, FreeMemory.assumed(0, quantization, on_gpu=False))
    context = min(max(_TOKENS_PER_CORE * machine.cores, CPU_TOKENS), _LONGEST_CPU_CONTEXT)
    return Choice(entry.name, quantization, context, CPU if machine.gpu else None, speed)


def on_gpu(entry: Entry, gpu: Device, quantization: Quantization | None) -> Choice | None:
    """With as many bits as leave room for chats, and if possible keep it fast."""
    free = gpu.memory - _CUDA_CONTEXT_BYTES - int(entry.encoder_bytes)
    fitting = []
    for bits in [quantization] if quantization else _GPU_QUANTIZATIONS:
        memory = FreeMemory.assumed(free, bits, on_gpu=True)
        if memory.kv_tokens(entry.size, None, None) >= _GPU_TOKENS:
            speed = gpu.speed(entry.size, memory)
            fitting.append(Choice(entry.name, bits, tokens_per_second=speed))
    return next(filter(_is_fast, fitting), fitting[-1] if fitting else None)


def memory_needed(entry: Entry, quantization: Quantization | None) -> int:
    """On a CPU."""
    bits = quantization or entry.cpu_quantization
    return memory_on_cpu(entry.size, bits, CPU_TOKENS) + int(entry.encoder_bytes)


def memory_for_models(machine: Machine) -> float:
    return max(machine.cpu.memory - max(_REST_BYTES, _REST_SHARE * machine.cpu.memory), 0)


def note_served(name: str, options: EngineOptions) -> list[str]:
    """Returns the other defaults that there have been, which chats and policies may still name."""
    path = options.cache_dir / _SERVED
    if name not in (served := records.read(path)):
        records.add(path, {name: time.time()})
    return sorted({*_former_defaults(Machine.here(options)), *served} - {name})


def _former_defaults(machine: Machine) -> list[str]:
    """Only those that it could have had, or a policy for "Qwen/*" would allow any default."""
    return [*(FORMER_GPU_DEFAULTS if machine.gpu else ()), *FORMER_DEFAULTS]


def _suits_cpu(entry: Entry, machine: Machine, quantization: Quantization | None) -> bool:
    return (
        memory_needed(entry, quantization) <= memory_for_models(machine)
        and entry.size.active_weights <= _ACTIVE_WEIGHTS_PER_CORE * machine.cores
        and entry.size.layer_weights <= _WEIGHTS_PER_CORE * machine.cores
    )


def _is_fast(choice: Choice) -> bool:
    return (choice.tokens_per_second or 0) >= SLOWEST


def _with_former(choices: list[Choice], machine: Machine) -> list[Choice]:
    """What an earlier release downloaded stands in before anything that is no better."""
    first, *rest = choices
    here = [Choice(name) for name in _former_defaults(machine) if hub.is_cached(name)]
    order = [entry.name for entry in CATALOG if entry not in (SMALL, QUICK)]
    order += [*FORMER_GPU_DEFAULTS, SMALL.name, *FORMER_DEFAULTS, QUICK.name]
    return [first, *sorted([*rest, *here], key=lambda choice: order.index(choice.name))]
