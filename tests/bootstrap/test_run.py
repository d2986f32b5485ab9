"""The script itself, in a copy whose path has a space, on a PATH that holds only what is given."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from bootstrap import ROOT

PRETEND_SET_UP = """
from bootstrap import VENV, recipe
for step in recipe.steps(testing=False):
    (VENV / "stamps" / step.name).write_text(step.fingerprint())
"""
ECHO = "import json, os, sys; print(json.dumps([os.getpid(), os.getcwd(), sys.argv[1:]]))"


@pytest.fixture
def checkout(tmp_path):
    folder = tmp_path / "my hearth"
    shutil.copytree(ROOT / "bootstrap", folder / "bootstrap")
    shutil.copy(ROOT / "run", folder)
    return folder


@pytest.fixture
def tools(tmp_path):
    folder = tmp_path / "tools"
    folder.mkdir()
    (folder / "python3").symlink_to(Path(sys.executable).resolve())
    (folder / "readlink").symlink_to(shutil.which("readlink"))
    return folder


def fake(program, script):
    program.unlink(missing_ok=True)
    program.write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)


def refusal(checkout, tools):
    done = subprocess.run(
        [checkout / "run"], env={"PATH": str(tools)}, capture_output=True, text=True, check=False
    )
    assert (done.returncode, done.stdout) == (1, "")
    assert not (checkout / ".venv").exists()
    return done.stderr


def test_names_everything_that_is_missing_at_once(checkout, tools):
    message = refusal(checkout, tools)
    assert "Node.js 20.19+ or 22.12+ (found: none)" in message
    assert "C++ compiler that knows C++17 (found: none)" in message
    assert "Python" not in message


def test_names_what_is_too_old(checkout, tools):
    fake(tools / "node", "echo v18.19.0")
    fake(tools / "c++", '[ "$1" = --version ] && echo "g++ 4.8.5"')
    message = refusal(checkout, tools)
    assert "(found: v18.19.0)" in message
    assert "(found: g++ 4.8.5)" in message


def test_names_an_old_python_and_the_rest_with_it(checkout, tools):
    fake(tools / "python3", '[ "$1" = --version ] && echo "Python 3.9.2"')
    message = refusal(checkout, tools)
    assert "Python 3.11 or newer (found: Python 3.9.2)" in message
    assert "Node.js" in message
    assert "C++ compiler" in message


@pytest.mark.parametrize(
    ("words", "expected"),
    [([], ["up"]), (["import", "a b", "*.zip", ""], ["import", "a b", "*.zip", ""])],
)
def test_becomes_hearth_in_the_callers_folder(checkout, tools, tmp_path, words, expected):
    results = ".venv/bin .venv/stamps frontend/node_modules chatapp/static/app"
    for folder in [*results.split(), ".venv/ninja/bin/ninja", "kernels/hearth_kernels"]:
        (checkout / folder).mkdir(parents=True)
    (checkout / "kernels/hearth_kernels/_native.so").touch()
    (checkout / ".venv/bin/python").symlink_to(tools / "python3")
    (checkout / ".venv/bin/hearth").write_text(ECHO)
    subprocess.run([tools / "python3", "-c", PRETEND_SET_UP], cwd=checkout, check=True)
    (tmp_path / "link").symlink_to("my hearth/run")

    with subprocess.Popen(
        ["../link", *words], cwd=tools, env={"PATH": str(tools)}, stdout=subprocess.PIPE
    ) as run:
        assert json.load(run.stdout) == [run.pid, str(tools), expected]
