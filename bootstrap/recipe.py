"""The steps from a fresh clone to a working `hearth`, in order."""

import os
import shutil
import sys
import tomllib
from pathlib import Path

from bootstrap import BIN, FRONTEND, PYTHON, ROOT, VENV, prerequisites
from bootstrap.steps import Step
from bootstrap.terminal import run_quietly

LOCK = ROOT / ".run.lock"
PYPROJECT = ROOT / "pyproject.toml"
CONSTRAINTS = ROOT / "constraints.txt"
KERNELS = ROOT / "kernels"

# Kept apart from the other packages, because it and django-ninja would both be `import ninja`.
NINJA_REQUIREMENT = "ninja==1.13.2"
NINJA = VENV / "ninja/bin/ninja"


def steps(*, testing: bool) -> list[Step]:
    # A virtual environment works only in its own place, with its own Python.
    place = [str(ROOT), sys.implementation.cache_tag]
    pins = [PYPROJECT, CONSTRAINTS]
    environment = Step(
        "environment",
        "Creating the Python environment in .venv",
        create_environment,
        inputs=place,
        made=PYTHON.exists,
        needs=[prerequisites.python_venv],
    )
    packages = Step(
        "packages",
        "Installing the Python packages (some minutes, the first time)",
        install_packages,
        inputs=[*place, *pins],
        made=(BIN / "hearth").exists,
    )
    ninja = Step(
        "ninja",
        "Installing Ninja, to build with",
        lambda: pip_install("--upgrade", f"--target={NINJA.parents[1]}", NINJA_REQUIREMENT),
        inputs=[NINJA_REQUIREMENT],
        made=NINJA.exists,
    )
    kernels = Step(
        "kernels",
        "Compiling the kernels",
        build_kernels,
        inputs=[*place, ROOT / "CMakeLists.txt", KERNELS / "CMakeLists.txt", KERNELS / "csrc"],
        made=lambda: any(KERNELS.glob("hearth_kernels/_native*.so")),
        needs=[prerequisites.compiler, prerequisites.python_headers],
    )
    node_packages = Step(
        "node-packages",
        "Installing the front end's packages",
        lambda: run_quietly("npm", "ci", "--include=dev", "--no-audit", "--no-fund", cwd=FRONTEND),
        inputs=[FRONTEND / "package.json", FRONTEND / "package-lock.json"],
        made=(FRONTEND / "node_modules").exists,
        needs=[prerequisites.node],
    )
    frontend = Step(
        "frontend",
        "Building the front end",
        lambda: run_quietly("npm", "run", "build", cwd=FRONTEND),
        inputs=[FRONTEND],
        made=(ROOT / "chatapp/static/app").exists,
        needs=[prerequisites.node],
    )
    test_packages = Step(
        "test-packages",
        "Installing the tools of the checks",
        lambda: pip_install(*dependency_group("test")),
        inputs=[*place, *pins],
        made=(BIN / "pytest").exists,
    )
    product = [environment, packages, ninja, kernels, node_packages, frontend]
    return [*product, test_packages] if testing else product


def create_environment() -> None:
    """Keeps a sound one, such as one made by hand around a particular build of torch."""
    activate = BIN / "activate"
    made_here = activate.exists() and str(VENV) in activate.read_text()
    if not (made_here and prerequisites.output_of([str(PYTHON), "-m", "pip", "--version"])):
        run_quietly(Path(sys.executable).resolve(), "-m", "venv", "--clear", VENV)


def install_packages() -> None:
    """The project is installed as a pointer to this tree; later steps build into the tree."""
    pip_install(*dependency_group("build"))
    pip_install(
        "--no-build-isolation",
        "--config-settings=editable.mode=inplace",
        "--config-settings=wheel.cmake=false",
        "--editable=.",
    )


def pip_install(*arguments: str) -> None:
    # pip writes INSTALLER last, yet takes a package that it was killed in for a whole one.
    for record in VENV.glob("lib/python*/site-packages/*.dist-info"):
        if not (record / "INSTALLER").exists():
            shutil.rmtree(record)
    options = ["--disable-pip-version-check", "--no-compile", "--constraint", CONSTRAINTS.name]
    run_quietly(PYTHON, "-m", "pip", "install", *options, *arguments)


def dependency_group(name: str) -> list[str]:
    """The pip that comes with Python 3.11 cannot read groups itself."""
    return list(tomllib.loads(PYPROJECT.read_text())["dependency-groups"][name])


def build_kernels() -> None:
    """With the cmake and ninja of the virtual environment, so that the system needs neither."""
    cmake, folder = BIN / "cmake", VENV / "build"
    options = [
        "--fresh",  # a compiler that was replaced must not be remembered
        "-GNinja",
        "-DCMAKE_BUILD_TYPE=Release",
        "-DHEARTH_FRONTEND=OFF",
        f"-DCMAKE_MAKE_PROGRAM={NINJA}",
        f"-DPython_EXECUTABLE={PYTHON}",
    ]
    run_quietly(cmake, "-S", ROOT, "-B", folder, *options)
    run_quietly(cmake, "--build", folder, "--parallel", str(os.cpu_count() or 1))
    run_quietly(cmake, "--install", folder, "--prefix", KERNELS)
