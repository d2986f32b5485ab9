"""The wheel, installed and used far from the checkout."""

import os
import re
import signal
import subprocess
import zipfile

import httpx
import psutil
import pytest

from bootstrap import ROOT
from tests.support.engines import SMALL_MODEL, free_port
from tests.support.programs import run
from tests.support.scripted_engine import wait_until

pytestmark = pytest.mark.timeout(1200)

DEVELOPMENT_ONLY = {"benchmarks", "bootstrap", "tests"}


def test_the_wheel_holds_the_packages_whole_and_nothing_else(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = set(archive.namelist())
    packages = {name.partition("/")[0] for name in names if ".dist-info/" not in name}
    libraries = {file.parent.name for file in ROOT.glob("*/__init__.py")} - DEVELOPMENT_ONLY
    assert packages == {*libraries, "hearth_kernels"}
    tracked = run("git", "ls-files", *libraries, cwd=ROOT).splitlines()
    assert {name for name in tracked if (ROOT / name).exists()} <= names


def test_the_kernels_load_from_the_installation(installation):
    show = "from hearth_kernels import _native; print(_native.__file__)"
    found = run(installation / "bin/python", "-c", show, cwd=installation)
    assert found.startswith(str(installation))


def test_hearth_up_serves_the_page_and_a_chat_and_leaves_nothing_running(installation, tmp_path):
    hearth, port, log = installation / "bin/hearth", free_port(), tmp_path / "log"
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    environment |= {"HEARTH_DATA": str(tmp_path / "data"), "HEARTH_MODEL": SMALL_MODEL}
    away = {"cwd": tmp_path, "env": environment}
    key = run(hearth, "apikey", "ada", **away).splitlines()[-1]
    headers = {"Authorization": f"Bearer {key}"}

    def healthy():
        assert up.poll() is None, log.read_text()
        try:
            return web.get("/health").is_success
        except httpx.TransportError:
            return False

    with (
        log.open("w") as output,
        httpx.Client(
            base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=60, trust_env=False
        ) as web,
        subprocess.Popen(
            [hearth, "up", "--port", str(port)], stdout=output, stderr=output, **away
        ) as up,
    ):
        try:
            wait_until(healthy, "hearth up to be ready", timeout=600, pause=0.2)
            children = psutil.Process(up.pid).children(recursive=True)
            script = re.search(r'<script[^>]* src="\./(assets/[^"]+)"', web.get("/").text)[1]
            assert "javascript" in web.get(script).raise_for_status().headers["content-type"]
            reply = ask(web, "What is the capital of France?")
        finally:
            up.send_signal(signal.SIGTERM)

    assert reply["status"] == "complete", log.read_text()
    assert "Paris" in reply["content"]
    assert children
    assert psutil.wait_procs(children, timeout=60)[1] == []


def ask(web, question):
    conversation = web.post("/api/conversations", json={}).json()["id"]
    message = {"content": question, "temperature": 0, "max_tokens": 16}
    sent = web.post(f"/api/conversations/{conversation}/messages", json=message).json()

    def finished():
        reply = web.get(f"/api/messages/{sent['reply_id']}").json()
        return reply["status"] not in {"queued", "streaming"} and reply

    return wait_until(finished, "the reply", timeout=300, pause=0.1)
