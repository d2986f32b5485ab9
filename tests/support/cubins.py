"""Compiles the kernels for GPUs that are not here, as Triton would on launching them.

It is a program, because a process has either Triton's compiler or its interpreter. It prints a
line of JSON for each kernel and target. Its arguments are capabilities.
"""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource, make_backend
from triton.runtime.jit import MockTensor, create_function_from_signature

from hearth_kernels.gpu.backend import GpuBackend
from hearth_kernels.gpu.self_test import SelfTestNetwork
from tests.support.gpus import FakeGpu, fake_launches


def all_launches():
    with fake_launches() as launches, tempfile.TemporaryDirectory() as folder:
        GpuBackend(FakeGpu(), "none", Path(folder)).load(SelfTestNetwork(), [64] * 4)
    for kernel, arguments, options in launches:
        aligned = [MockTensor(a.dtype) if isinstance(a, torch.Tensor) else a for a in arguments]
        yield kernel, aligned, options


def name_of(kernel, arguments):
    return " ".join([kernel.__name__, *(each for each in arguments if isinstance(each, str))])


def demand(launch):
    """The sizes that it is compiled for, and how many optional arguments it has."""
    kernel, arguments, _ = launch
    sizes = [a for a, p in zip(arguments, kernel.params, strict=True) if p.is_constexpr]
    return [a for a in sizes if isinstance(a, int)], sum(a is not None for a in arguments)


def compile_launch(kernel, arguments, options, target):
    backend = make_backend(target)
    bind = create_function_from_signature(kernel.signature, kernel.params, backend)
    bound, specialization, parsed = bind(*arguments, **options)
    parsed, *source = kernel._pack_args(backend, options, bound, specialization, parsed)
    return triton.compile(ASTSource(kernel, *source), target=target, options=vars(parsed))


def spilled_bytes(built):
    """Of each thread: what did not fit its registers."""
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(built.asm["cubin"])
        command = [triton.knobs.nvidia.cuobjdump.path, "-res-usage", file.name]
        return int(re.search(r"STACK:(\d+)", subprocess.check_output(command, text=True))[1])


def main(*capabilities):
    """Every configuration, in bfloat16: a GPU that lacks it gets no Triton kernels."""
    chosen = {(name_of(*launch[:2]), str(demand(launch))): launch for launch in all_launches()}
    for capability in map(int, capabilities):
        for (name, sizes), launch in chosen.items():
            built = compile_launch(*launch, GPUTarget("cuda", capability, 32))
            facts = {
                "kernel": name,
                "sizes": sizes,
                "capability": capability,
                "cubin": built.asm["cubin"][:4] == b"\x7fELF",
                "shared": built.metadata.shared,
                "spilled": spilled_bytes(built),
                "tensor_cores": "mma" in built.asm["ptx"],
            }
            print(json.dumps(facts), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
