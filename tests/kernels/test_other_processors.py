"""Instruction sets that this machine may lack, and machines that lack its own, in an emulator."""

import platform

import pytest

from tests.kernels.building import built, output_of, program

pytestmark = [pytest.mark.hardware] * (platform.machine() != "x86_64")


def cross_check(name, *settings, compiler=None):
    return built(name, "-DHEARTH_CROSS_CHECK=ON", *settings, compiler=compiler) / "cross_check"


def test_neon_agrees_with_the_portable_kernels_and_old_arm_cores_go_without():
    emulator = program("qemu-aarch64")
    check = cross_check(
        "arm-kernels",
        "-DCMAKE_SYSTEM_NAME=Linux",
        "-DCMAKE_SYSTEM_PROCESSOR=aarch64",
        "-DCMAKE_EXE_LINKER_FLAGS=-static",
        compiler=program("aarch64-linux-gnu-g++"),
    )
    assert output_of(emulator, "-cpu", "neoverse-n1", check) == [
        "neon-dotprod agrees",
        "portable agrees",
    ]
    assert output_of(emulator, "-cpu", "cortex-a53", check) == ["portable agrees"]


def test_older_x86_processors_run_only_what_they_have():
    if platform.machine() != "x86_64":
        pytest.skip("needs an x86 compiler")
    emulator, check = program("qemu-x86_64"), cross_check("x86-kernels")
    assert output_of(emulator, "-cpu", "Haswell", check) == ["avx2 agrees", "portable agrees"]
    assert output_of(emulator, "-cpu", "Nehalem", check) == ["portable agrees"]
