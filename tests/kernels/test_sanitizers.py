"""The C++ kernels' tests again, on a build with the address and undefined-behaviour sanitizers."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.kernels.building import KERNELS, built, output_of, program

pytestmark = pytest.mark.timeout(1200)

# Those with the reference or statistics are slow, and take the kernels down no other path.
FILES = ["test_encoder.py", "test_layer_kinds.py", "test_operations.py", "test_sampling.py"]
SELECTION = [*FILES, "-k", "not (reference or transformers)"]
MISLED = """
import numpy as np
from tests.support.sanitized import allocate, native
native.find_kernels("portable").sample({logits}, 1.0, 0, 1.0, 0.0, 0)
"""


@pytest.fixture(scope="module")
def folder():
    speed = ["-DCMAKE_BUILD_TYPE=None", "-DCMAKE_CXX_FLAGS=-Og -g1"]  # of building
    return built("sanitized-kernels", "-DHEARTH_SANITIZE=ON", *speed)


def run_sanitized(folder, *arguments):
    # Python has neither library, and the sanitizer must be first and find C++'s exceptions.
    libraries = [
        output_of(program("c++"), f"-print-file-name={name}")[0]
        for name in ("libasan.so", "libstdc++.so")
    ]
    environment = {
        "ASAN_OPTIONS": "detect_leaks=0:malloc_context_size=0:quarantine_size_mb=32",
        "LD_PRELOAD": " ".join(libraries),
        "SANITIZED_BUILD": str(folder),
    }
    return subprocess.run(
        [sys.executable, *arguments],
        cwd=KERNELS.parent,
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )


def test_the_kernels_pass_their_tests_within_their_memory(folder):
    here = Path(__file__).parent
    selection = [here / word if word.endswith(".py") else word for word in SELECTION]
    # A report ends the process, and would be lost with captured output.
    options = ["-p", "tests.support.sanitized", "-p", "no:django", "-p", "no:cacheprovider", "-qsx"]
    done = run_sanitized(folder, "-m", "pytest", *options, *selection)
    assert done.returncode == 0, done.stdout


def test_the_kernels_read_no_further_than_their_weights(folder):
    """The tests above map their weights from a file. This program has them on the heap."""
    environment = os.environ | {"ASAN_OPTIONS": "detect_leaks=0"}
    assert "portable agrees" in output_of(folder / "cross_check", env=environment)


@pytest.mark.parametrize(
    ("logits", "report"),
    [
        (
            "np.lib.stride_tricks.as_strided(allocate(256).view('f4'), (65,))",
            "AddressSanitizer: heap-buffer-overflow",
        ),
        ("allocate(257)[1:].view('f4')", "runtime error: load of misaligned address"),
    ],
    ids=["one logit too many", "misaligned"],
)
def test_each_sanitizer_stops_a_kernel_that_is_given_a_false_array(folder, logits, report):
    done = run_sanitized(folder, "-c", MISLED.format(logits=logits))
    assert done.returncode != 0
    assert report in done.stdout
