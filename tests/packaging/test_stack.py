"""The compose file's services as plain processes, from the wheel, used through nginx."""

import http.client
import json
import re
import ssl
import tempfile
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import httpx
import psycopg
import pytest
import redis
from playwright.sync_api import expect

from tests.browser.chromium import chromium
from tests.browser.tab import Tab
from tests.support.app import MODEL, PASSWORD, Api
from tests.support.compose import Stack, configure
from tests.support.engines import free_port
from tests.support.scripted_engine import wait_until

pytestmark = pytest.mark.timeout(1200)

HOST = "hearth.test"
PATIENCE = 180
ASK_OVER_A_SOCKET = """question => new Promise(resolve => {
    const socket = new WebSocket(`wss://${location.host}/ws`);
    let reply;
    socket.onopen = () => socket.send(JSON.stringify({type: "send", ...question}));
    socket.onclose = event => resolve(`closed with ${event.code}`);
    socket.onmessage = ({data}) => {
        const event = JSON.parse(data);
        if (event.type === "error") resolve(data);
        if (event.type === "sent") reply = event.reply_id;
        if (event.type === "message" && event.message.id === reply) resolve(event.message.status);
    };
})"""


@pytest.fixture(scope="module")
def stack(installation):
    with tempfile.TemporaryDirectory(prefix="hearth-stack-") as name:
        folder = Path(name)
        folder.chmod(0o755)
        settings = {"HOSTNAME": HOST, "HTTPS_PORT": free_port(), "MODEL": MODEL, "THREADS": 1}
        settings = {f"HEARTH_{name}": value for name, value in settings.items()}
        services = configure(folder, "docker-compose.cpu.yml", **settings)
        with Stack(folder, services, installation) as stack:
            stack.up()
            yield stack


@pytest.fixture(scope="module")
def site(stack):
    """A client that connects to loopback, and checks the certificate against the host's name."""
    port = stack.ports[8443]
    trust = ssl.create_default_context(cafile=stack.folder / "volumes/tls/site.pem")

    def client(**headers):
        return stack.enter_context(
            Api(
                base_url=f"https://127.0.0.1:{port}/",
                headers={"Host": f"{HOST}:{port}"} | headers,
                event_hooks={"request": [lambda sent: sent.extensions.update(sni_hostname=HOST)]},
                verify=trust,
                trust_env=False,
                timeout=PATIENCE,
            )
        )

    return SimpleNamespace(port=port, origin=f"https://{HOST}:{port}", client=client)


@pytest.fixture(scope="module")
def grace(stack, site):
    key = stack.containers["web"][0].execute("hearth", "apikey", "grace").splitlines()[-1]
    return site.client(Authorization=f"Bearer {key}")


def secret(stack, name):
    return (stack.folder / "volumes/secrets" / name).read_text()


def test_the_first_admin_chats_in_a_browser_that_allows_the_microphone(stack, site):
    link = re.search(r"\S+/welcome#\S+", stack.containers["migrate"][0].log).group()
    assert link.startswith(site.origin)
    with chromium(f"--host-resolver-rules=MAP {HOST} 127.0.0.1", "--no-proxy-server") as browser:
        page = browser.new_page(ignore_https_errors=True)
        page.set_default_timeout(PATIENCE * 1000)
        tab = Tab(page, f"{site.origin}/")
        page.goto(link)
        tab.fill("Username", "ada")
        tab.fill("Password", PASSWORD)
        tab.click("Create account")
        tab.click("Reply settings")
        tab.fill("Temperature", "0")
        tab.fill("Longest reply, in tokens", "16")
        tab.submit("Save")
        tab.send("What is the capital of France?")
        expect(tab.answers).to_contain_text("Paris", timeout=PATIENCE * 1000)

        # The page polls when its socket fails, so that the reply above does not prove one.
        question = {"content": "And of Italy?", "temperature": 0, "max_tokens": 4}
        question["conversation_id"] = tab.chat_id
        assert page.evaluate(ASK_OVER_A_SOCKET, question) == "complete"
        assert page.evaluate("Boolean(navigator.mediaDevices && navigator.clipboard)")
        assert {cookie["secure"] for cookie in page.context.cookies()} == {True}


@pytest.mark.parametrize(
    ("host", "origin", "is_heard"),
    [(HOST, HOST, True), ("alias.test", "alias.test", True), (HOST, "elsewhere.test", False)],
)
def test_a_sign_in_is_heard_under_any_of_its_names_but_not_from_another_site(
    site, host, origin, is_heard
):
    client = site.client(Host=f"{host}:{site.port}", Origin=f"https://{origin}:{site.port}")
    session = client.get("api/session")
    token, cookie = session.json()["csrf_token"], session.headers["set-cookie"].partition(";")[0]
    answer = client.post(
        "api/session",
        json={"username": "nobody", "password": "wrong"},
        headers={"X-CSRFToken": token, "Cookie": cookie},
    )
    assert ("password is wrong" if is_heard else "could not be verified") in answer.text


@pytest.mark.filterwarnings("ignore:Local mode:UserWarning")
def test_the_worker_reads_a_file_and_a_search_finds_it(grace):
    base = grace.call("POST", "knowledge-bases", name="Pumps")["id"]
    upload = {"file": ("pump.txt", b"The pump's seal is changed every 400 hours.")}
    file = grace.post(f"api/knowledge-bases/{base}/files", files=upload).raise_for_status().json()

    def is_read():
        return grace.call("GET", f"files/{file['id']}")["status"] == "ready"

    wait_until(is_read, "the file to be read", timeout=PATIENCE, pause=0.5)
    (found,) = grace.call("POST", f"knowledge-bases/{base}/search", query="pump seal")["items"]
    assert "400 hours" in found["text"]


def test_beat_has_the_repeating_jobs_planned(stack):
    with psycopg.connect(secret(stack, "database_url"), autocommit=True) as database:
        planned = "SELECT 1 FROM jobs_job WHERE name = 'policies.retain'"
        wait_until(lambda: database.execute(planned).fetchone(), "the plan", PATIENCE, pause=0.5)


def test_the_services_want_their_secrets(stack):
    client = redis.Redis.from_url(f"redis://127.0.0.1:{stack.ports[6379]}")
    with client, pytest.raises(redis.AuthenticationError):
        client.ping()
    models = httpx.get(f"http://127.0.0.1:{stack.ports[8001]}/v1/models", trust_env=False)
    assert models.status_code == 401


def test_the_pages_files_are_kept_for_a_year_and_the_page_is_not(site):
    client = site.client()
    page = client.get("")
    script = client.get(re.search(r'<script[^>]* src="\./(assets/[^"]+)"', page.text)[1])
    assert page.headers["cache-control"] == "no-cache"
    assert script.headers["cache-control"] == "public, max-age=31536000, immutable"
    assert script.headers["content-encoding"] == "gzip"


@pytest.mark.parametrize(
    ("path", "megabytes"), [("conversations", 11), ("files", 211), ("imports", 4101)]
)
def test_too_large_a_body_is_refused_before_it_is_sent(site, path, megabytes):
    unchecked = ssl._create_unverified_context()
    with closing(http.client.HTTPSConnection("127.0.0.1", site.port, context=unchecked)) as nginx:
        nginx.request("POST", f"/api/{path}", headers={"Content-Length": megabytes << 20})
        answer = nginx.getresponse()
        assert (answer.status, json.load(answer)["code"]) == (413, "request_too_large")


@pytest.mark.parametrize("path", ["api/files", "api/imports", "v1/audio/transcriptions"])
def test_an_upload_may_be_larger_than_other_requests(site, path):
    answer = site.client(Authorization="Bearer none").post(path, files={"file": bytes(11 << 20)})
    assert answer.status_code == 401


def test_plain_http_is_sent_to_https(site):
    address, host = f"http://127.0.0.1:{site.port}/c/1", {"Host": f"{HOST}:{site.port}"}
    answer = httpx.get(address, headers=host, trust_env=False)
    assert (answer.status_code, answer.headers["location"]) == (308, f"{site.origin}/c/1")


def test_nginx_goes_on_with_one_web_process_and_says_so_when_none_is_left(stack, grace):
    first, second = (container.process for container in stack.containers["web"])
    first.kill()
    first.wait()
    question = {"content": "What is the capital of Italy?", "temperature": 0, "max_tokens": 16}
    assert "Rome" in grace.finished(grace.say(grace.new_chat(), **question), PATIENCE)["content"]
    second.kill()
    second.wait()
    answer = grace.get("api/session")
    assert (answer.status_code, answer.json()["code"]) == (503, "unavailable")
