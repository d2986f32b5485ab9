"""Builds of the kernels other than the installed one."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support.cache import cached

KERNELS = Path(__file__).parents[2] / "kernels"


def program(name):
    path = shutil.which(name, path=Path(sys.executable).parent) or shutil.which(name)
    return path or pytest.skip(f"{name} is not installed")


def output_of(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout.splitlines()


def built(name, *settings, compiler=None):
    """A folder with the program that compares instruction sets, and the module if there is one."""
    cmake, compiler = program("cmake"), compiler or program(os.environ.get("CXX", "c++"))

    def build(folder):
        with tempfile.TemporaryDirectory() as work:
            tools = [f"-DCMAKE_CXX_COMPILER={compiler}", f"-DPython_EXECUTABLE={sys.executable}"]
            output_of(cmake, "-S", KERNELS, "-B", work, *tools, *settings)
            output_of(cmake, "--build", work, "--parallel", "2")
            for product in (Path(work, "cross_check"), *Path(work).glob("_native*.so")):
                shutil.copy(product, folder)

    versions = [output_of(tool, "--version") for tool in (cmake, compiler)]
    flags = [*settings, os.environ.get("CXXFLAGS"), os.environ.get("LDFLAGS")]
    return cached(name, ["kernels/CMakeLists.txt", "kernels/csrc"], build, *versions, *flags)
