"""Every kernel compiles for every GPU, within its shared memory and registers."""

import json
import os
import subprocess
import sys

from tests.support.cache import CACHE, cached
from tests.support.engines import ROOT

SHARED_KB = {80: 163, 86: 99, 89: 99, 90: 227, 120: 99}  # the most that one program may have
MOST_SPILLED = 128  # bytes of each thread, beside the 1,020 of its registers
CODINGS = ["float float32", "fp8 float32", "fp4 exponents", "int4 with zero", "int5 with offset"]
PRODUCTS = {"_attend", *(f"_product {each}" for each in [*CODINGS, "int6 pairs", "int8 pairs"])}
OTHERS = [
    *"_add_parts _convolve _gather _merge _normalize _race _recur".split(),
    *("_rotate_and_store", "_route", "_softcap"),
    *(f"_gate {kind}" for kind in ("silu", "gelu", "sigmoid", "clamped")),
]


def compile_all(folder):
    environment = {name: value for name, value in os.environ.items() if name != "TRITON_INTERPRET"}
    # After an edit, Triton's own cache spares the kernels that are unchanged.
    environment["TRITON_CACHE_DIR"] = str(CACHE / "triton")
    command = [sys.executable, "-m", "tests.support.cubins", *map(str, SHARED_KB)]
    (folder / "facts").write_bytes(subprocess.check_output(command, cwd=ROOT, env=environment))


def test_each_kernel_becomes_a_cubin_that_fits():
    sources = ["kernels/hearth_kernels", "tests/support/cubins.py", "tests/support/gpus.py"]
    with (cached("cubins", sources, compile_all, *SHARED_KB) / "facts").open() as facts:
        built = [json.loads(line) for line in facts]

    assert {(each["kernel"], each["capability"]) for each in built} == {
        (kernel, capability) for kernel in [*PRODUCTS, *OTHERS] for capability in SHARED_KB
    }
    for each in built:
        assert each["cubin"], each
        assert each["shared"] <= SHARED_KB[each["capability"]] * 1024, each
        assert each["spilled"] <= MOST_SPILLED, each
        assert each["tensor_cores"] or each["kernel"] not in PRODUCTS, each
