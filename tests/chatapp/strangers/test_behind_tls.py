"""An installation whose HEARTH_ORIGIN says that a proxy with TLS stands in front."""

import pytest

from tests.support.app import App, ChatEngine
from tests.support.engines import free_port

ORIGIN = "https://localhost:8443"  # nothing is sent there


@pytest.fixture(scope="module")
def proxied(tmp_path_factory):
    folder = tmp_path_factory.mktemp("proxied")
    with ChatEngine() as engine:
        place = {"origin": ORIGIN, "port": free_port(), "base_path": "/chat"}
        with App(folder, engine_url=engine.url, classifier=False, **place) as app:
            yield app


def test_djangos_deployment_check_is_clean_only_behind_tls(proxied, tmp_path):
    check = ("check", "--deploy", "--fail-level", "WARNING")
    assert "no issues (2 silenced)" in proxied.hearth(*check).stdout
    assert "SESSION_COOKIE_SECURE" in App(tmp_path).hearth(*check, check=False).stderr


@pytest.mark.parametrize("told", [{"X-Forwarded-Proto": "https"}, {}])
def test_browsers_are_held_to_tls_whether_or_not_the_proxy_names_it(proxied, told):
    headers = proxied.client().get("api/session", headers=told).headers
    assert headers["Strict-Transport-Security"] == "max-age=2592000"
    assert headers["X-Frame-Options"] == "DENY"
    assert "; Secure" in headers["Set-Cookie"]


def test_plain_http_is_sent_to_the_origin_whatever_host_it_names(proxied):
    told = {"X-Forwarded-Proto": "http", "Host": "localhost:1"}
    answer = proxied.client().get("c/1?a=b", headers=told)
    assert (answer.status_code, answer.headers["Location"]) == (301, f"{ORIGIN}/chat/c/1?a=b")


def test_an_upload_under_the_base_path_has_its_own_limit(proxied):
    answer = proxied.admin.post("api/knowledge-bases/none/files", files={"file": bytes(9 << 20)})
    assert answer.status_code == 404
