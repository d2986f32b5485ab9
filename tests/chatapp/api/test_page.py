import gzip
from dataclasses import replace

import pytest

from chatapp.web import page

SCRIPT = b"console.log('hearth');" * 100


@pytest.fixture(autouse=True)
def built(tmp_path, monkeypatch):
    (tmp_path / "app" / "assets").mkdir(parents=True)
    (tmp_path / "app" / "index.html").write_text("<html><head></head></html>")
    (tmp_path / "app" / "assets" / "main-Ab_1.js").write_bytes(SCRIPT)
    (tmp_path / "private.txt").write_text("private")
    monkeypatch.setattr(page, "ROOT", tmp_path / "app")


@pytest.mark.parametrize("path", ["/", "/c/123", "/../private.txt", "/%00", "/" + "x" * 5000])
def test_every_page_path_gets_the_page_under_a_strict_policy(client, path):
    response = client.get(path)
    assert response.content == b'<html><head><base href="/"></head></html>'
    assert response["Cache-Control"] == "no-cache"
    assert "default-src 'none'" in response["Content-Security-Policy"]
    assert "unsafe" not in response["Content-Security-Policy"]


def test_the_page_knows_its_base_path(client, settings):
    settings.CONFIG = replace(settings.CONFIG, base_path="/chat")
    assert b'<base href="/chat/">' in client.get("/c/123").content


def test_assets_are_compressed_and_cached(client):
    plain = client.get("/assets/main-Ab_1.js")
    packed = client.get("/assets/main-Ab_1.js", headers={"Accept-Encoding": "br, gzip"})
    assert plain.content == gzip.decompress(packed.content) == SCRIPT
    assert packed["Content-Type"] == "text/javascript; charset=utf-8"
    assert "immutable" in packed["Cache-Control"]
    again = client.get("/assets/main-Ab_1.js", headers={"If-None-Match": packed["ETag"]})
    assert again.status_code == 304


@pytest.mark.parametrize("path", ["/assets/old.js", "/assets/../../private.txt", "/v1/nothing"])
def test_a_missing_file_is_not_answered_with_the_page(client, path):
    assert client.get(path).status_code == 404


def test_a_proxy_that_drops_upgrade_is_named(client):
    response = client.get("/ws")
    assert response.status_code == 426
    assert "drops the Upgrade header" in response.json()["message"]
