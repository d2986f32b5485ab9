"""Builds the sdist, then the wheel from it, once for all of pytest's processes.

Only the dependencies are borrowed from the checkout's environment: they are a gigabyte, and
test_dependencies.py checks that they are the declared ones.
"""

import os
import sys
import venv
from pathlib import Path

import psutil
import pytest
from filelock import FileLock

from bootstrap import ROOT
from tests.support.programs import run


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "dist"
    folder.mkdir(exist_ok=True)
    with FileLock(folder / "lock"):
        if not any(folder.glob("*.whl")):
            run(sys.executable, "-m", "build", "--outdir", folder, ROOT, cwd=folder)
    (built,) = folder.glob("*.whl")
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
