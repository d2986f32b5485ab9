"""The hub's real client against a small hub on loopback. Its settings are read at import."""

import hashlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from inference.hub import model_folder
from inference.options import ModelError
from tests.support.engines import ROOT

SHARDS = ["model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"]
NEEDED = {
    "config.json": b"{}",
    "tokenizer.json": b"[]",
    "chat_template.jinja": b"Hi",
    "model.safetensors.index.json": json.dumps({"weight_map": dict(enumerate(SHARDS))}).encode(),
    SHARDS[0]: b"a" * 5000,
    SHARDS[1]: b"b" * 5000,
}
FILES = NEEDED | {"pytorch_model.bin": b"c", "consolidated.safetensors": b"d"}
FETCH = """
import sys
from inference.hub import model_folder
print(model_folder(sys.argv[1], lambda share: print(f"{share:.0%}")))
"""
SERVE = """
import sys
from inference.server.command import main
sys.exit(main(["--model", sys.argv[1], "--port", "0"]))
"""
HUGE = {
    "model_type": "llama",
    "vocab_size": 128256,
    "hidden_size": 65536,
    "intermediate_size": 262144,
    "num_hidden_layers": 500,
    "num_attention_heads": 512,
}


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def do_HEAD(self):
        self.server.paths.append(self.path)
        name = self.path.rpartition("/")[2]
        if "/team/gated/" in self.path:
            return self.answer(403, headers={"X-Error-Code": "GatedRepo"})
        if "/team/model/" not in self.path:
            return self.answer(404, headers={"X-Error-Code": "RepoNotFound"})
        if "/tree/" in self.path:
            entries = [
                {"type": "file", "path": path, "size": len(data), "oid": "0"}
                for path, data in FILES.items()
            ]
            return self.answer(200, json.dumps(entries).encode())
        if name == self.server.withheld:
            return self.answer(403)
        etag = hashlib.sha1(FILES[name]).hexdigest()
        return self.answer(200, FILES[name], {"ETag": etag, "X-Repo-Commit": "1" * 40})

    def answer(self, status, body=b"", headers=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        return body

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path):
    def fetch(name, program=FETCH):
        environment = {key: value for key, value in os.environ.items() if not key.startswith("HF_")}
        environment |= {"HF_HOME": str(tmp_path), "HF_ENDPOINT": url, "no_proxy": "127.0.0.1"}
        command = [sys.executable, "-c", program, name]
        return subprocess.run(
            command, cwd=ROOT, env=environment, capture_output=True, text=True, check=False
        )

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        server.paths, server.withheld, server.fetch = [], None, fetch
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_model_is_downloaded_once_even_if_the_first_try_breaks_off(hub):
    hub.withheld = SHARDS[1]
    assert (
        "team/model is not in the cache and cannot be downloaded" in hub.fetch("team/model").stderr
    )

    hub.withheld = None
    first = hub.fetch("team/model")
    *shares, folder = first.stdout.split()
    assert {path.name: path.read_bytes() for path in (ROOT / folder).iterdir()} == NEEDED
    assert shares[-1] == "100%"
    assert "100%" in first.stderr

    hub.paths.clear()
    assert hub.fetch("team/model").stdout.split() == [folder]
    assert hub.paths == []


@pytest.mark.parametrize(
    ("name", "cause"), [("team/gated", "is gated"), ("team/typo", "no model of that name")]
)
def test_the_hubs_refusals_are_explained(hub, name, cause):
    assert cause in hub.fetch(name).stderr.splitlines()[-1]


@pytest.mark.parametrize(
    ("config", "cause"),
    [(HUGE | {"model_type": "olmo2"}, "Through transformers"), (HUGE, "in int4 would fit")],
)
def test_a_model_that_cannot_run_is_refused_before_its_weights_come(
    hub, monkeypatch, config, cause
):
    monkeypatch.setitem(FILES, "config.json", json.dumps(config).encode())
    refusal = hub.fetch("team/model", SERVE)
    assert refusal.returncode == 2
    assert cause in refusal.stderr
    assert not [path for path in hub.paths if path.endswith(".safetensors")]


def test_a_folder_must_hold_a_whole_model(tmp_path):
    with pytest.raises(ModelError, match="There is no folder"):
        model_folder(str(tmp_path / "absent"))
    for name, data in NEEDED.items():
        with pytest.raises(ModelError, match="it has no"):
            model_folder(str(tmp_path))
        (tmp_path / name).write_bytes(data)
    assert model_folder(str(tmp_path)) == tmp_path
