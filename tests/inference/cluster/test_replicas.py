"""One real Ray cluster with two real engines. The later tests change it, and the last ends it."""

import ipaddress
import json
import re
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

import httpx
import psutil
import pytest

from inference.client import EngineClient, HostClient
from inference.protocol import HostedModel, HostPlan
from tests.support.app import App
from tests.support.cluster import ADMIN_KEY, KEY, PATIENCE, ClusterProcess
from tests.support.engines import SMALL_MODEL, official_client
from tests.support.scripted_engine import wait_until

pytestmark = pytest.mark.timeout(900)

CHAT = "/v1/chat/completions"
ENDLESS = {"max_tokens": 8000, "ignore_eos": True}
STORY = {
    "messages": [{"role": "user", "content": "Write a long story about a lighthouse keeper."}],
    "temperature": 0.8,
    "seed": 11,
    "max_tokens": 200,
    "ignore_eos": True,
}


@pytest.fixture(scope="module")
def cluster():
    engine = "--threads=1 --kv-tokens=32768 --spill-mb=0 --speculation=off --max-running=4"
    with ClusterProcess("--max-replicas=3", "--target-load=4", *engine.split()) as running:
        running.wait_for(lambda replicas: len(replicas) == 2, "two replicas")
        yield running


@pytest.fixture(scope="module")
def story(cluster):
    """As it is written when nothing disturbs it."""
    return cluster.http.post(CHAT, json=STORY).json()["choices"][0]["message"]["content"]


@contextmanager
def streaming(cluster, body):
    """Gives the chunks, once an engine has taken the request."""
    options = {"stream": True, "stream_options": {"include_usage": True, "include_progress": True}}
    with cluster.http.stream("POST", CHAT, json=body | options) as answer:
        lines = answer.raise_for_status().iter_lines()
        yield (json.loads(line[6:]) for line in lines if line.startswith("data: {"))


def text_of(chunks):
    return "".join(c["delta"].get("content", "") for chunk in chunks for c in chunk["choices"])


def said(*texts):
    roles = ["user", "assistant"] * len(texts)
    return [{"role": role, "content": text} for role, text in zip(roles, texts, strict=False)]


def wait_until_idle(cluster):
    return cluster.wait_for(
        lambda now: len(now) == 2 and not any(r["running"] + r["queued"] for r in now.values()),
        "both replicas to be idle",
    )


def the_busy_one(cluster):
    """Its id, its Ray worker and its engine."""
    now = cluster.wait_for(
        lambda now: sum(replica["running"] > 0 for replica in now.values()) == 1, "one reply"
    )
    (replica,) = (replica for replica in now.values() if replica["running"])
    return replica["id"], psutil.Process(replica["pid"]), engine_of(replica)


def engine_of(replica):
    children = psutil.Process(replica["pid"]).children()
    (engine,) = (each for each in children if "--kv-tokens=32768" in each.cmdline())
    return engine


@contextmanager
def slowed(cluster):
    """The engines run a tenth of the time.

    Or a fast processor would end a reply before its kill, and endless replies would take the cores
    that Ray needs to start a replica.
    """
    engines = [engine_of(replica) for replica in wait_until_idle(cluster).values()]
    done = threading.Event()

    def throttle():
        while not done.is_set():
            for sent, seconds in ((signal.SIGSTOP, 0.045), (signal.SIGCONT, 0.005)):
                for engine in engines:
                    with suppress(psutil.NoSuchProcess):
                        engine.send_signal(sent)
                time.sleep(seconds)

    with ThreadPoolExecutor(1) as thread:
        throttling = thread.submit(throttle)
        try:
            yield
        finally:
            done.set()
    throttling.result()


def losses(cluster):
    logs = cluster.ray_logs.glob("replica_*gateway*.log")
    return sum(log.read_text().count("A replica was lost") for log in logs)


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    return True


def test_it_speaks_the_engines_protocol(cluster):
    client = official_client(cluster.url, KEY)
    assert [model.id for model in client.models.list()] == [SMALL_MODEL]
    assert client.models.retrieve(SMALL_MODEL).id == SMALL_MODEL
    ask = {"model": "default", "prompt": "One, two,", "max_tokens": 4, "temperature": 0}
    whole = cluster.http.post("/v1/completions", json=ask).json()
    assert whole["usage"]["completion_tokens"] == 4
    ask = {"model": "default", "messages": said("Hi"), "max_tokens": 4, "temperature": 0}
    chat = client.chat.completions.create
    pieces = [chunk.choices[0].delta.content or "" for chunk in chat(**ask, stream=True)]
    assert "".join(pieces) == chat(**ask).choices[0].message.content != ""
    assert cluster.http.post("/tokenize", json={"prompt": "One two"}).json()["count"] == 2
    stats = cluster.http.get("/stats").json()
    assert stats["blocks_total"] == 2 * 32768 // 16

    refused = cluster.http.post(CHAT, json={"messages": said("Hi"), "temperature": 9})
    assert (refused.status_code, refused.json()["error"]["param"]) == (400, "temperature")
    assert cluster.http.post(CHAT, content=b"{").status_code == 400
    assert cluster.http.post(CHAT, content=b" " * (9 << 20)).status_code == 413
    assert cluster.http.get("/nothing").json()["error"]["message"] == "Not Found: GET /nothing"


def test_only_health_needs_no_key_and_managing_needs_the_admins(cluster):
    nobody = {"authorization": "Bearer wrong"}
    assert cluster.http.get("/health", headers=nobody).json() == {"status": "ok"}
    for path in ("/stats", "/v1/models", "/hosted/x/health"):
        assert cluster.http.get(path, headers=nobody).status_code == 401
    for path in (CHAT, "/v1/completions", "/tokenize"):
        assert cluster.http.post(path, headers=nobody).status_code == 401
    assert cluster.http.post("/host", json={"models": []}).status_code == 401
    assert cluster.http.get("/hosted/x/%2e%2e/%2e%2e/stats").status_code == 404


def test_ray_listens_and_connects_only_on_loopback_and_gathers_no_statistics(cluster):
    processes = cluster.processes()
    hosts = set()
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            for each in process.net_connections("inet"):
                hosts |= {end.ip.removeprefix("::ffff:") for end in (each.laddr, each.raddr) if end}
            assert not any(word.endswith("dashboard/dashboard.py") for word in process.cmdline())
    assert "127.0.0.1" in hosts
    assert all(ipaddress.ip_address(host).is_loopback for host in hosts), hosts


@pytest.mark.parametrize(
    ("flags", "variables", "cause"),
    [
        ([], {"RAY_AUTH_TOKEN": "0" * 64}, "(?is)cannot be joined.*authentication"),
        (["--port=1"], {}, "already runs there"),
    ],
)
def test_a_wrong_token_or_port_is_refused_and_changes_nothing(cluster, flags, variables, cause):
    before = wait_until_idle(cluster).keys()
    refused = cluster.deploy_again(*flags, **variables)
    output, _ = refused.communicate(timeout=PATIENCE)
    assert refused.returncode == 2, output
    assert re.search(cause, output), output
    assert wait_until_idle(cluster).keys() == before


def test_every_later_turn_finds_its_conversation_cached_and_both_replicas_work(cluster):
    before = wait_until_idle(cluster)
    for person in range(24):  # all homes are one replica's once in eight million runs
        texts, known = [f"I am number {person}."], 0
        for _ in range(2):
            body = {"messages": said(*texts), "max_tokens": 1, "cache_salt": str(person)}
            usage = cluster.http.post(CHAT, json=body).json()["usage"]
            assert usage["prompt_tokens_details"]["cached_tokens"] >= known // 16 * 16
            texts, known = [*texts, "Hello.", "More?"], usage["prompt_tokens"]
    after = wait_until_idle(cluster)
    assert all(after[name]["steps"] > before[name]["steps"] for name in before)


def test_a_conversation_leaves_an_overloaded_replica_and_clients_that_leave_free_both(cluster):
    before = wait_until_idle(cluster)
    with ExitStack() as clients:
        for _ in range(5):
            clients.enter_context(streaming(cluster, {"messages": said("Count."), **ENDLESS}))
        now = cluster.wait_for(
            lambda now: sum(replica["running"] for replica in now.values()) == 5, "five replies"
        )
        assert sorted(replica["running"] for replica in now.values()) == [1, 4]
        with pytest.raises(httpx.ReadTimeout):  # one that waits for a whole reply
            cluster.http.post(CHAT, json={"messages": said("Again."), **ENDLESS}, timeout=1)
    after = wait_until_idle(cluster)
    assert all(after[name]["steps"] - before[name]["steps"] < 8000 for name in before)


async def test_a_further_model_is_managed_and_served_by_one_replica(cluster):
    plan = HostPlan(models=[HostedModel(id="second", source=SMALL_MODEL, context=256)])
    async with (
        HostClient(cluster.url, ADMIN_KEY) as host,
        EngineClient(f"{cluster.url}/hosted/second", KEY) as second,
    ):
        await host.declare(plan)
        assert [card.max_model_len for card in await second.models()] == [256]
        for _ in range(8):
            assert (await host.load("second")).state == "ready"
        await host.declare(HostPlan(models=[]))


def test_a_reply_continues_on_the_other_replica_when_its_own_is_killed(cluster, story):
    lost = losses(cluster)
    with ThreadPoolExecutor() as thread, ExitStack() as client:
        with slowed(cluster):
            chunks = client.enter_context(streaming(cluster, STORY))
            unstreamed = thread.submit(cluster.http.post, CHAT, json=STORY)
            begun = [next(chunks) for _ in range(3)]
            cluster.wait_for(lambda now: any(r["running"] == 2 for r in now.values()), "both")
            victim, worker, engine = the_busy_one(cluster)
            worker.kill()
        whole = [*begun, *chunks]
    assert text_of(whole) == story
    assert len({chunk["id"] for chunk in whole}) == 1
    assert whole[-1]["usage"]["completion_tokens"] == STORY["max_tokens"]
    assert unstreamed.result().json()["choices"][0]["message"]["content"] == story
    assert losses(cluster) == lost + 2
    wait_until(lambda: is_gone(engine), "the engine to end with its replica")
    assert victim not in wait_until_idle(cluster)  # Ray has replaced it


def test_the_app_chats_through_it_and_does_not_notice_a_killed_engine(cluster, tmp_path):
    ask = {"content": STORY["messages"][0]["content"], "temperature": 0, "max_tokens": 200}
    with App(tmp_path, engine_url=cluster.url, engine_key=KEY, classifier=False) as app:
        ada, bob = app.api("ada"), app.api("bob")
        whole = bob.ask(bob.new_chat(), **ask)
        lost = losses(cluster)
        with ada.socket() as tab:
            with slowed(cluster):
                tab.send("send", conversation_id=ada.new_chat(), **ask)
                reply = tab.next("sent")["reply_id"]
                tab.wait_for_text(reply, bool)
                victim, _, engine = the_busy_one(cluster)
                engine.kill()
            ended = tab.ended(reply)
    assert (ended["status"], ended["content"]) == ("complete", whole["content"])
    assert losses(cluster) > lost
    assert victim not in wait_until_idle(cluster)


def test_a_draining_replica_finishes_its_reply_and_takes_no_other(cluster, story):
    old, lost = wait_until_idle(cluster), losses(cluster)
    log = next(cluster.ray_logs.glob("controller_*.log"))
    with ExitStack() as blocker:
        blocker.enter_context(slowed(cluster))
        # It fills the replica, so the story waits there for however long the update takes.
        blocker.enter_context(streaming(cluster, STORY | ENDLESS | {"n": 4}))
        draining, worker, engine = the_busy_one(cluster)
        with streaming(cluster, STORY) as chunks:
            cluster.wait_for(lambda now: now.get(draining, {}).get("queued"), "the story to wait")
            update = cluster.deploy_again()
            stopping = f"Stopping Replica(id='{draining}'"
            wait_until(lambda: stopping in log.read_text(), "the update", PATIENCE, 0.2)
            cluster.wait_for(lambda now: now and draining not in now, "it to take no more")
            assert cluster.http.post(CHAT, json=STORY | {"max_tokens": 1}).is_success
            assert not is_gone(engine)
            blocker.close()
            assert text_of(chunks) == story
    assert losses(cluster) == lost
    output, _ = update.communicate(timeout=PATIENCE)
    assert update.returncode == 0, output
    wait_until(lambda: is_gone(worker) and is_gone(engine), "the drained replica to end")
    assert not old.keys() & wait_until_idle(cluster).keys()


def test_a_deep_queue_brings_another_replica(cluster):
    with slowed(cluster), ExitStack() as clients:
        for _ in range(24):
            clients.enter_context(streaming(cluster, {"messages": said("Count."), **ENDLESS}))
        grown = cluster.wait_for(lambda now: len(now) == 3, "a third replica")
    assert any(replica["queued"] for replica in grown.values())


def test_stopping_it_leaves_no_process_and_no_file(cluster):
    processes, logs = cluster.processes(), cluster.ray_logs
    cluster.process.terminate()
    assert cluster.process.wait(PATIENCE) == 0
    wait_until(lambda: all(map(is_gone, processes)), "every process to end")
    assert not logs.parents[2].exists()
