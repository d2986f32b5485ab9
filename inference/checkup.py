"""The engine's part of `hearth doctor`. It prints each finding as a line of JSON.

It is a process of its own, since a faulty kernel or driver can take one down.
"""

import argparse
import logging
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NoReturn

from hearth_kernels.backends import NoGpuError, choose_backend, find_gpu
from hearth_kernels.ops import DeviceLostError
from inference import hardware
from inference.catalog import choice
from inference.hub import config_folder, model_folder
from inference.models.config import ModelConfig
from inference.models.decoder import Decoder
from inference.models.fit import FreeMemory
from inference.models.size import ModelSize
from inference.options import EngineOptions, ModelError, UnwiredError
from inference.protocol import PROGRESS, Finding
from inference.sharding.split import Split, free_memory_of_rank
from inference.transformers_backend.choice import native_or_transformers
from inference.verification.verdict import check

if TYPE_CHECKING:
    from hearth_kernels.gpu.device import Gpu

_CUDA_CONTEXT_BYTES = 600_000_000


class _NotDownloadedError(ModelError):
    """Ends a download once its config has been seen."""


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--model")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--quantization")
    parser.add_argument("--tensor-parallel", type=int, default=1)
    parser.add_argument("--pipeline-parallel", type=int, default=1)
    parser.add_argument("--compare", action="store_true")
    flags = parser.parse_args()
    logging.disable()  # what would be logged is reported
    options = EngineOptions(Path(), threads=flags.threads, quantization=flags.quantization)
    split = Split(flags.tensor_parallel, flags.pipeline_parallel)
    for finding in (_compare if flags.compare else _findings)(flags.model, options, split):
        print(finding.model_dump_json(), flush=True)


def _findings(model: str | None, options: EngineOptions, split: Split) -> Iterator[Finding]:
    yield _check_processor()
    yield _check_cache(options.cache_dir)
    gpu = None
    try:
        gpu = find_gpu()
    except NoGpuError as error:
        yield Finding(subject="GPU", state="fault", detail=str(error))
    else:
        if gpu:
            yield from _count_gpus(split)
            yield from check_gpu(gpu, options.cache_dir)
        else:
            yield Finding(subject="GPU", state="ok", detail="None was found, so the CPU is used.")
    if model:
        yield _check_model(model, choice.named(model, options).applied_to(options), gpu, split)
    else:
        yield from _check_default(options, gpu, split)


def _check_default(options: EngineOptions, gpu: "Gpu | None", split: Split) -> Iterator[Finding]:
    """It is no fault that the default cannot be had, as long as another can stand in."""
    machine, choices = choice.defaults(options)
    yield Finding(subject="Default model", state="ok", detail=choice.explained(choices[0], machine))
    for each in choices:
        finding = _check_model(each.name, each.applied_to(options), gpu, split)
        if finding.state == "ok" or each is choices[-1]:
            yield finding
            return
        yield finding.model_copy(update={"state": "warning"})


def _compare(model: str, options: EngineOptions, split: Split) -> Iterator[Finding]:
    """A comparison that cannot be made is a fault too, so that only agreement exits with 0."""

    def report(text: str) -> None:
        print(PROGRESS + text, flush=True)

    try:
        options = choice.named(model, options).applied_to(options)  # as it would be served
        folder = config_folder(model)
        measure = partial(ModelSize.of, ModelConfig.read(folder))
        size = native_or_transformers(replace(options, model=folder), measure)
        if not isinstance(size, ModelSize):
            detail = "It runs through transformers itself, so there is nothing to compare."
            yield Finding(subject="Model", state="ok", detail=detail)
            return
        folder = model_folder(model, lambda share: report(f"Downloading: {share:.0%}."))
        Decoder(folder)  # which names any damage
        results = check(replace(options, model=folder), report, sharded=split.ranks > 1)
    except ModelError as error:
        yield Finding(subject="Model", state="fault", detail=str(error))
        return
    endings = {
        "agrees": "",
        "differs": " The engine will run it through transformers. Please report this.",
        "unchecked": " So this was not compared. If Hearth is running, stop it and ask again.",
    }
    for result in results:
        state: Literal["ok", "fault"] = "ok" if result.outcome == "agrees" else "fault"
        detail = result.detail + endings[result.outcome]
        yield Finding(subject=result.subject, state=state, detail=detail)


def _check_processor() -> Finding:
    machine = f"{hardware.usable_cores()} cores, {hardware.total_memory() / 1e9:.1f} GB"
    try:
        from hearth_kernels import _native
    except ImportError as error:
        detail = f"The C++ kernels cannot be loaded ({error}). Reinstall Hearth to build them."
        return Finding(subject="Processor", state="fault", detail=detail)
    kernels = _native.supported_kernels()[0].name
    return Finding(subject="Processor", state="ok", detail=f"{machine}, {kernels} kernels.")


def _check_cache(folder: Path) -> Finding:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        detail = f"{folder} cannot be written: {error.strerror}. Set HEARTH_CACHE to another."
        return Finding(subject="Engine's cache", state="fault", detail=detail)
    return Finding(subject="Engine's cache", state="ok", detail=f"{folder}")


def _count_gpus(split: Split) -> Iterator[Finding]:
    import torch

    if (gpus := torch.cuda.device_count()) < split.ranks:
        detail = (
            f"The {split.ranks} ranks need a GPU each, and this machine has {gpus}. "
            "Lower HEARTH_TENSOR_PARALLEL or HEARTH_PIPELINE_PARALLEL."
        )
        yield Finding(subject="GPU", state="fault", detail=detail)


def check_gpu(gpu: "Gpu", cache_dir: Path) -> Iterator[Finding]:
    """The check of every start, on a small network that uses every kernel."""
    from hearth_kernels.gpu.backend import GpuBackend
    from hearth_kernels.gpu.self_test import SelfTestNetwork

    backend = GpuBackend(gpu, "none", cache_dir)
    try:
        backend.load(SelfTestNetwork(), [1] * len(SelfTestNetwork.geometry.pools))
    except MemoryError as error:
        yield Finding(subject="GPU", state="warning", detail=f"{error}. Stop Hearth and ask again.")
        return
    except DeviceLostError as error:
        detail = f"{error} Run this again, to see what the engine will do without."
        yield Finding(subject="GPU", state="fault", detail=detail)
        raise SystemExit from error
    verdicts = backend.kernels.verdicts
    sound = sum(fault is None for fault in verdicts.values())
    detail = f"{backend.name}. {sound} kernels and graphs agree with the reference."
    yield Finding(subject="GPU", state="ok", detail=detail)
    for name, fault in verdicts.items():
        if fault:
            detail = (
                f"It is not used, so replies are slower: {fault}. Triton needs a card of the "
                "Ampere generation or later, a current driver, a C compiler and Python's headers."
            )
            yield Finding(subject=f"GPU's {name}", state="warning", detail=detail)


def _check_model(name: str, options: EngineOptions, gpu: "Gpu | None", split: Split) -> Finding:
    """Against all the memory, as a running engine may hold much of it."""

    def check_fit(folder: Path) -> str:
        config = ModelConfig.read(folder)
        memory = FreeMemory.of(
            choose_backend(options.quantization, 1, options.cache_dir, options.kernels)
        )
        total = gpu.memory - _CUDA_CONTEXT_BYTES if gpu and memory.on_gpu else None
        memory = replace(memory, free=total or hardware.total_memory())
        size = native_or_transformers(
            replace(options, model=folder), partial(ModelSize.of, config), sharded=split.ranks > 1
        )
        if not isinstance(size, ModelSize):
            return "it fits, and runs through transformers, which is the slower path"
        if split.ranks > 1:
            memory = free_memory_of_rank(memory, split.ranks)
            shares = (split.held(config, rank) for rank in range(split.ranks))
            size = max(shares, key=memory.weight_bytes)
        memory.require(size)
        tokens = memory.kv_tokens(size, None, None)
        each = f" on each of {split.ranks} ranks" if split.ranks > 1 else ""
        gigabytes = memory.weight_bytes(size) / 1e9
        return f"{gigabytes:.1f} GB of weights and up to {tokens:,} tokens fit{each}"

    def stop(folder: Path) -> NoReturn:
        raise _NotDownloadedError(check_fit(folder))

    try:
        fit = check_fit(folder := model_folder(name, vet=stop))
        with suppress(UnwiredError):
            Decoder(folder)  # which names any damage
    except _NotDownloadedError as fits:
        detail = f"{name} will be downloaded at the first start; {fits}."
        return Finding(subject="Model", state="ok", detail=detail)
    except ModelError as error:
        detail = f"{error} HEARTH_MODEL chooses the model."
        return Finding(subject="Model", state="fault", detail=detail)
    except ValueError as error:
        return Finding(subject="Model", state="fault", detail=f"{error} Unset HEARTH_KERNELS.")
    return Finding(subject="Model", state="ok", detail=f"{name} is here; {fit}.")


if __name__ == "__main__":
    main()
