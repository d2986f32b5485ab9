"""Builds the sdist, then the wheel from it, once for each state of the source.

Only the dependencies are borrowed from the checkout's environment: they are a gigabyte, and
test_dependencies.py checks that they are the declared ones.
"""

import sys
import venv
from pathlib import Path

import psutil
import pytest

from bootstrap import ROOT
from tests.support.cache import cached
from tests.support.programs import run

SOURCES = [".", *(f":!{folder}" for folder in ("benchmarks", "deploy", "docs", "tests"))]


@pytest.fixture(scope="session")
def wheel():
    def build(folder):
        run(sys.executable, "-m", "build", "--outdir", folder, ROOT, cwd=folder)

    (built,) = cached("wheel", SOURCES, build).glob("*.whl")
    return built


@pytest.fixture(scope="session")
def installation(wheel, tmp_path_factory):
    folder = tmp_path_factory.mktemp("installation")
    venv.create(folder, symlinks=True)
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin/python"]
    run(*pip, "install", "--no-deps", "--no-index", wheel)
    # A folder named in a .pth file is not searched for .pth files, so the checkout stays unseen.
    (packages,) = folder.glob("lib/python*/site-packages")
    (packages / "dependencies.pth").write_text(str(Path(psutil.__file__).parents[1]))
    return folder
