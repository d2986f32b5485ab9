"""`hearth up` beyond loopback. The tests themselves reach it only on loopback."""

import hashlib
import json
import socket
import ssl
from contextlib import suppress
from dataclasses import replace

import pytest
from playwright.sync_api import expect
from websockets.client import ClientProtocol
from websockets.uri import parse_uri

from chatapp.base.config import Config, ConfigError
from chatapp.ops import address, certificate, endpoint, instance
from tests.browser.chromium import chromium
from tests.browser.tab import Tab
from tests.chatapp.ops.test_up import refusal
from tests.chatapp.transfer.exports import chatgpt, node
from tests.support.app import PASSWORD, App, ChatEngine
from tests.support.scripted_engine import DEADLINE, wait_until

EVERYWHERE = "0.0.0.0"


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with ChatEngine() as engine:
        folder = tmp_path_factory.mktemp("https")
        app = App(
            folder, host=EVERYWHERE, engine_url=engine.url, log_level="info", classifier=False
        )
        app.scheme, app.reply = "https", engine.default
        with app:
            app.trust = ssl.create_default_context(cafile=app.data / "tls/certificate.pem")
            yield app


@pytest.fixture(scope="module")
def ada(served):
    key = served.console.key("ada")
    return served.client(verify=served.trust, headers={"Authorization": f"Bearer {key}"})


def test_a_browser_signs_up_chats_and_may_use_the_microphone(served):
    assert f"Hearth is ready at {served.url}" in served.log
    with chromium() as browser:
        context = browser.new_context(ignore_https_errors=True)
        page = context.new_page()
        frames = []
        page.on("websocket", lambda ws: ws.on("framereceived", lambda _: frames.append(ws.url)))
        page.goto(served.setup_link.replace("https:", "http:"))  # as an old bookmark would
        page.get_by_label("Username").fill("grace")
        page.get_by_label("Password", exact=True).fill(PASSWORD)
        page.keyboard.press("Enter")
        Tab(page, served.url).send("Hello")
        expect(page.get_by_role("article").last).to_contain_text(
            served.reply, timeout=DEADLINE * 1000
        )
        assert page.url.startswith(served.url)
        assert frames[0].startswith("wss://")
        assert {cookie["secure"] for cookie in context.cookies()} == {True}


def test_a_program_that_trusts_the_certificate_uploads_and_downloads(served, ada):
    content = bytes(range(256)) * 40_000
    made = ada.post("v1/files", files={"file": ("a.bin", content)}, data={"purpose": "user_data"})
    answer = ada.get(f"v1/files/{made.json()['id']}/content")
    assert answer.content == content
    # It would bind every port of the host to a certificate that nobody vouches for.
    assert "Strict-Transport-Security" not in answer.headers
    assert served.hearth("invite", "bo").stdout.startswith("https://")


def test_a_body_is_bounded_as_without_tls(served, ada):
    pieces = [bytes(1 << 20)] * 12
    for body in (b"".join(pieces), iter(pieces)):
        assert ada.post("api/conversations", content=body).status_code == 413
    anyone = served.client(verify=served.trust)
    assert anyone.post("api/imports", files={"file": b"".join(pieces)}).status_code == 401


def test_a_socket_gets_a_long_reply_and_is_dropped_once_it_is_not_read(served, ada):
    text = "word " * 100_000
    export = json.dumps([chatgpt(nodes={"a": node("root", "assistant", text)})]).encode()
    made = ada.post("api/imports", files={"file": export}).json()["id"]
    wait_until(lambda: ada.call("GET", f"imports/{made}")["status"] == "complete", "the import")
    (chat,) = ada.call("GET", "conversations")["items"]
    (reply,) = ada.call("GET", f"conversations/{chat['id']}")["messages"]

    # Driven by hand, so that it reads only when asked to, and on this thread.
    client = ClientProtocol(parse_uri(f"wss://localhost:{served.port}/ws"))
    request = client.connect()
    request.headers["Authorization"] = ada.headers["Authorization"]
    with (
        socket.create_connection(("127.0.0.1", served.port), DEADLINE) as plain,
        served.trust.wrap_socket(plain, server_hostname="localhost") as secure,
    ):

        def read_until(condition):
            while not any(map(condition, client.events_received())):
                client.receive_data(data := secure.recv(1 << 16))
                assert data

        def watch():
            client.send_text(json.dumps({"type": "watch", "message_id": reply["id"]}).encode())
            with suppress(OSError):
                secure.sendall(b"".join(client.data_to_send()))
            return "its client had stopped reading" in served.log

        client.send_request(request)
        secure.sendall(b"".join(client.data_to_send()))
        read_until(bool)
        watch()
        read_until(lambda frame: text.encode() in frame.data)
        wait_until(watch, "the socket to be dropped", pause=0.03)


def test_the_printed_fingerprint_is_that_of_the_certificate_served(served):
    context = ssl.create_default_context(cafile=served.data / "tls/certificate.pem")
    context.set_alpn_protocols(["h2", "http/1.1"])
    with (
        socket.create_connection(("127.0.0.1", served.port)) as plain,
        context.wrap_socket(plain, server_hostname="localhost") as secure,
    ):
        assert secure.selected_alpn_protocol() != "h2"
        assert hashlib.sha256(secure.getpeercert(True)).digest().hex(":").upper() in served.log
    assert (served.data / "tls").stat().st_mode & 0o077 == 0


def test_plain_http_gets_nothing_but_the_way_to_https(served):
    client, plain = served.client(), served.url.replace("https:", "http:")
    page = client.get(f"{plain}c/1?a=b")
    assert (page.status_code, page.headers["Location"]) == (307, f"{served.url}c/1?a=b")
    for answer in (
        client.post(f"{plain}api/session", json={"password": PASSWORD}),
        client.get(f"{plain}v1/models", headers={"Authorization": "Bearer any"}),
    ):
        assert answer.status_code == 400
        assert "Use https://" in answer.text
    assert "Traceback" not in served.log


def test_a_second_up_on_the_folder_is_refused(served, tmp_path):
    log = refusal(App(tmp_path, data=served.data))
    assert f"already running on the data folder {served.data}" in log
    assert served.client(verify=served.trust).get("health").status_code == 200


def test_a_folder_is_shared_only_by_those_that_share_qdrant_and_redis(tmp_path):
    alone = Config(data=tmp_path)
    sharing = replace(alone, qdrant_url="http://127.0.0.1:1", redis_url="redis://127.0.0.1:1")
    with instance.lock(sharing), instance.lock(sharing), pytest.raises(ConfigError):
        instance.lock(replace(sharing, qdrant_url=None)).__enter__()
    with instance.lock(alone):
        pass


@pytest.fixture
def choose(tmp_path):
    def run(host, origin=None, **flags):
        with address.listen(host, 0) as listener:
            options = endpoint.Options(host, 0, **flags)
            return endpoint.choose(Config(data=tmp_path, origin=origin), options, listener)

    return run


def test_plain_http_needs_loopback_a_proxy_or_the_flag(choose):
    flagged = choose(EVERYWHERE, plain_http=True)
    for chosen in (choose("127.0.0.1"), choose(EVERYWHERE, "https://chat.example.com"), flagged):
        assert (chosen.pem, chosen.local[:5]) == (None, "http:")
    assert "in the clear" in flagged.notice


def test_its_own_certificate_covers_every_printed_address_and_is_kept(choose):
    first = choose(EVERYWHERE)
    pem = first.pem.read_bytes()
    for origin in (first.local, *first.network):
        assert certificate.covers(pem, origin.removeprefix("https://").partition(":")[0])
    assert choose(EVERYWHERE).pem.read_bytes() == pem


def test_a_given_certificate_is_served_under_its_name_or_refused_with_the_cause(choose, tmp_path):
    ours, other = tmp_path / "ours.pem", tmp_path / "other.pem"
    for path in (ours, other):
        certificate.self_signed(path, [certificate.name_of("chat.example.com")])
    chosen = choose("127.0.0.1", cert=ours)
    assert chosen.local.startswith("https://chat.example.com:")
    assert chosen.pem.read_bytes() == ours.read_bytes()
    for flags, cause in [
        ({"key": other}, "other.pem is not the key"),
        ({"key": tmp_path / "none.pem"}, "none.pem cannot be used: No such file"),
        ({"origin": "https://else.example.com"}, "ours.pem is not for else.example.com"),
        ({"origin": "http://chat.example.com"}, "must start with https"),
    ]:
        with pytest.raises(ConfigError, match=cause):
            choose(EVERYWHERE, cert=ours, **flags)
