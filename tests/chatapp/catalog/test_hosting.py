"""A real engine that hosts further real models, and a small gated hub on loopback."""

import hashlib
import json
import re
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import psutil
import pytest
from tokenizers import Tokenizer
from tokenizers.models import WordLevel

from chatapp.catalog.models import Entry, MemoryBudget
from chatapp.monitoring import engines, quality
from chatapp.monitoring.models import Check, Watch
from inference.catalog.entries import QUICK
from inference.hub import model_folder
from tests.support.engines import SMALL_MODEL, EngineProcess
from tests.support.models import AWKWARD
from tests.support.scripted_engine import wait_until

CHAT_KEY, ADMIN_KEY, TOKEN = "for-chatting", "for-managing", "hf_7c1e5d"
FILES = {
    "config.json": json.dumps({"model_type": "llama", **AWKWARD}).encode().ljust(500),
    "tokenizer.json": Tokenizer(WordLevel({"a": 0}, "a")).to_str().encode().ljust(500),
    "model.safetensors": b"w" * 3000,
}
ASK = {
    "messages": [{"role": "user", "content": "Count to a hundred."}],
    "max_tokens": 4,
    "ignore_eos": True,
}


class GatedHub(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.headers["Range"]:  # so its made-up weights are not checked ahead
            self.send_error(416)
            return
        if self.path.endswith(".safetensors"):
            self.server.may_finish.wait(60)
        self.wfile.write(self.do_HEAD())

    def do_HEAD(self):
        status, body, headers = 403, b"", {"X-Error-Code": "GatedRepo"}
        if self.headers["Authorization"] == f"Bearer {TOKEN}":
            tree = [
                {"type": "file", "path": p, "size": len(d), "oid": "0"} for p, d in FILES.items()
            ]
            body = FILES.get(self.path.rpartition("/")[2], json.dumps(tree).encode())
            status = 200
            headers = {"ETag": hashlib.sha1(body).hexdigest(), "X-Repo-Commit": "1" * 40}
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        return body

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    folder, home = str(model_folder(SMALL_MODEL)), tmp_path_factory.mktemp("hub")
    with ThreadingHTTPServer(("127.0.0.1", 0), GatedHub) as hub:
        hub.may_finish = threading.Event()
        threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
        variables = {
            "HEARTH_ENGINE_KEY": CHAT_KEY,
            "HEARTH_ENGINE_ADMIN_KEY": ADMIN_KEY,
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
            "HF_HOME": str(home),
            "HF_HUB_CACHE": str(home),
            "HF_HUB_OFFLINE": "0",
            "HF_TOKEN": "",
            "no_proxy": "127.0.0.1",
        }
        flags = ["--threads=1", "--kv-tokens=512"]
        with (
            EngineProcess(*flags, model=folder, env=variables) as running,
            httpx.Client(base_url=running.url, timeout=120, trust_env=False) as http,
        ):
            running.hub, running.folder, running.http = hub, folder, http
            yield running
        hub.shutdown()


@pytest.fixture
def connected(host, root, settings):
    settings.CONFIG = replace(
        settings.CONFIG, engine_url=host.url, engine_key=CHAT_KEY, engine_admin_key=ADMIN_KEY
    )


def bearer(key):
    return {"authorization": f"Bearer {key}"}


def declare(host, *ids, **budget):
    models = [{"id": each, "source": host.folder, "context": 512} for each in ids]
    answer = host.http.post("/host", json={"models": models} | budget, headers=bearer(ADMIN_KEY))
    return answer.json()["models"]


def chat(host, model_id):
    path = f"/hosted/{model_id}/v1/chat/completions"
    return host.http.post(path, json=ASK, headers=bearer(CHAT_KEY))


def children(host):
    return psutil.Process(host.process.pid).children()


def shows(root, words):
    wait_until(lambda: words in root.read("models/rows/"), words, timeout=180, pause=0.2)


def test_the_key_for_chatting_manages_nothing(host):
    for path in ("/host", "/host/catalog", "/host/a/load", "/host/a/unload"):
        answer = host.http.post(path, json={"models": []}, headers=bearer(CHAT_KEY))
        assert answer.status_code == 401
    assert host.http.post("/hosted/a/tokenize", json={}).status_code == 401
    assert host.http.post("/hosted/a/host", headers=bearer(CHAT_KEY)).status_code == 404


def test_a_model_is_added_loads_on_demand_and_is_watched(host, connected, root, bob):
    fields = {"name": "second", "context_limit": 512, "is_offered": "on"}
    root.submit("models/add/", source=host.folder, **fields)
    shows(root, "512 tokens of context</li>\n        <li>About")
    listed = bob.call("GET", "models")["items"][1]
    assert (listed["id"], listed["context_length"], listed["foreign"]) == ("second", 512, False)

    declare(host)  # it forgets everything, as at a restart
    assert "second" not in engines.read()
    reply = bob.ask("What is the capital of France?", model="second", temperature=0, max_tokens=12)
    assert (reply["model"], "Paris" in reply["content"]) == ("second", True)
    assert engines.read()["second"].computed_tokens > 0

    Entry.objects.filter(name="second").update(is_watched=True)
    Watch.objects.create(pk=1, questions="What is the capital of France? | Paris")
    quality.check(quality.watched()[-1])
    assert Check.objects.get(model="second", score=100).speed > 0

    root.submit("models/", action=f"unload:{Entry.objects.get(name='second').pk}")
    wait_until(lambda: not children(host), "its process to end")


def test_a_gated_model_needs_its_token_which_is_never_shown(host, connected, root):
    root.submit("models/add/", source="https://huggingface.co/team/gated")
    shows(root, "team/gated is gated")
    path = f"models/{Entry.objects.get(name='team/gated').pk}/"
    root.submit(path, source="team/gated", secret=TOKEN)
    shows(root, "Downloading, 14%")  # the tokenizer, and none of the weights
    host.hub.may_finish.set()
    shows(root, "model.safetensors is damaged")
    assert TOKEN not in root.read(path) + host.log() + str(list(Entry.objects.values()))


def test_the_budget_is_kept_and_a_model_in_use_is_not_unloaded(host):
    declare(host, "a", memory_bytes=10**8)
    assert chat(host, "a").status_code == 503
    refused = declare(host, "a", memory_bytes=10**8)["a"]
    assert "the budget is 0.10 GB" in refused["detail"]

    def states(**budget):
        models = declare(host, "b", "c", memory_bytes=refused["memory_bytes"] * 3 // 2, **budget)
        return models["b"]["state"], models["c"]["state"]

    def keep_b_busy():
        assert chat(host, "b").json()["usage"]["completion_tokens"] == 4
        return states()

    assert states() == ("unloaded", "unloaded")
    assert keep_b_busy() == ("ready", "unloaded")
    host.http.post("/host/c/load", headers=bearer(ADMIN_KEY))
    wait_until(lambda: keep_b_busy() == ("ready", "waiting"), "c to wait for b")
    assert chat(host, "c").status_code == 200
    assert states() == ("unloaded", "ready")

    endless = ASK | {"stream": True, "max_tokens": 450}
    path, key = "/hosted/c/v1/chat/completions", bearer(CHAT_KEY)
    with host.http.stream("POST", path, json=endless, headers=key) as stream:
        lines = stream.iter_lines()
        next(lines)
        children(host)[0].kill()
        assert "data: [DONE]" not in list(lines)
    wait_until(lambda: chat(host, "c").status_code == 200, "c to come back")

    wait_until(lambda: states(idle_seconds=0.1)[1] == "unloaded", "c to idle", pause=0.1)
    wait_until(lambda: not children(host), "its process to end")


def test_the_catalog_shows_what_fits_and_installs_with_one_button(host, connected, root):
    MemoryBudget.objects.create(pk=1, memory_gb=2)
    page = root.read("models/")
    assert re.findall(r'name="install" value="(.*?)"', page) == [QUICK.name]
    assert "It needs a memory budget of more than the present 2.0 GB." in page
    assert "not in the catalog" in root.submit("models/", install="team/other")

    for _ in range(2):
        page = root.submit("models/", install=QUICK.name)
    assert 'name="install"' not in page
    assert Entry.objects.get(kind=Entry.Kind.HOSTED).source == QUICK.name
    shows(root, f"{QUICK.name} is gated")  # as is everything on this hub
