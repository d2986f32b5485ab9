"""Builds of the kernels other than the installed one."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

KERNELS = Path(__file__).parents[2] / "kernels"


def program(name):
    path = shutil.which(name, path=Path(sys.executable).parent) or shutil.which(name)
    return path or pytest.skip(f"{name} is not installed")


def output_of(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout.splitlines()


def build(folder, *settings):
    cmake = program("cmake")
    output_of(cmake, "-S", KERNELS, "-B", folder, *settings)
    output_of(cmake, "--build", folder, "--parallel", "2")
