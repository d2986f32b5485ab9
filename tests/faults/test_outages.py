"""What Compose runs, with one service at a time stopped and started. A browser sees each outage."""

import re
from contextlib import closing, contextmanager, suppress
from types import SimpleNamespace
from uuid import uuid4

import httpx
import psutil
import pytest
import redis
from playwright.sync_api import expect

from benchmarks.faults.disk import small_disk
from benchmarks.faults.stacks import Part
from tests.browser.chromium import chromium, sign_in_as
from tests.browser.tab import Tab
from tests.chatapp.knowledge import library
from tests.chatapp.knowledge.library import QUESTION, WARRANTY
from tests.support.app import App, ChatEngine
from tests.support.console import MIGRATE
from tests.support.engines import free_port
from tests.support.qdrant import Qdrant
from tests.support.scripted_engine import DEADLINE, Gate, Reply, wait_until
from tests.support.services import PostgreSQL, Redis

expect.set_options(timeout=DEADLINE * 1000)


def is_serving(app):
    with suppress(httpx.ConnectError):
        return app.admin.get("health").is_success


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    logs = tmp_path_factory.mktemp("outages")
    with (
        small_disk() as disk,
        Redis() as broker,
        PostgreSQL() as database,
        Qdrant() as qdrant,
        ChatEngine(context=2048) as engine,
    ):
        servers = {"redis": broker, "database": database, "qdrant": qdrant, "engine": engine}
        urls = {f"{name}_url": server.url for name, server in servers.items()}
        app = App(logs, data=disk.folder / "data", port=free_port(), **urls)
        console = app.console
        console.run(MIGRATE)
        console.switch_answer_cache_off()
        console.switch_classifier_off()
        with (
            closing(console),
            Part("web", app.environment, logs, "service", "web", f"--port={app.port}") as web,
            Part("worker", app.environment, logs, "service", "worker") as worker,
            chromium() as browser,
        ):
            wait_until(lambda: is_serving(app), "the web process", pause=0.1)
            ada = app.create_person("ada")
            parts = {"web": web, "worker": worker, "disk": disk, "log": logs / "web.log"}
            yield SimpleNamespace(
                app=app, ada=ada, browser=browser, console=console, **parts, **servers
            )
            app.stop()


@pytest.fixture
def tab(site):
    site.engine.reset()
    logged = len(site.log.read_text())
    with site.browser.new_context(reduced_motion="reduce") as context:
        context.set_default_timeout(DEADLINE * 1000)
        sign_in_as(context, site.ada)
        # The page asks what is missing every ten seconds. Here, that is every second.
        context.add_init_script("""{
            const every = setInterval;
            window.setInterval = (act, ms) => every(act, ms === 10_000 ? 1000 : ms);
        }""")
        yield Tab(context.new_page(), site.app.url).open()
    assert "Traceback" not in site.log.read_text()[logged:]


@contextmanager
def stopped(part):
    part.kill()
    try:
        yield
    finally:
        part.start()


def outages(site):
    return site.ada.get("health").json().get("outages", [])


def attach(tab, name, text):
    file = {"name": name, "mimeType": "text/plain", "buffer": text.encode()}
    with tab.page.expect_file_chooser() as chooser:
        tab.choose("Attach", "Add files or photos")
    chooser.value.set_files(file)


def test_without_redis_chat_goes_on_and_says_so_and_jobs_run_afterwards(site, tab):
    site.engine.background = "On herons"
    with stopped(site.redis):
        tab.ask("Tell me of herons")
        expect(tab.answers).to_have_text(site.engine.default)
        expect(tab.text("Redis is down.")).to_be_visible()
        expect(tab.sidebar).to_contain_text("Tell me of herons")
    wait_until(lambda: not outages(site), "the outage to end", pause=0.2)
    expect(tab.text("Redis is down.")).to_have_count(0)
    expect(tab.sidebar).to_contain_text("On herons")


def test_without_workers_a_message_with_a_file_waits_and_says_why(site, tab):
    with stopped(site.worker), redis.Redis.from_url(site.redis.url) as broker:
        broker.flushall()
        tab.ask("Hello")
        attach(tab, "pump.txt", WARRANTY)
        expect(tab.page.get_by_role("link", name="pump.txt")).to_be_visible()
        tab.send(QUESTION)
        expect(tab.text("Background work has stopped.")).to_be_visible()
        expect(tab.reply).to_contain_text("will be read when background work resumes")
        assert outages(site) == ["jobs"]
        assert 0 < broker.llen("hearth") <= site.console.run("Job.objects.count()")  # no copies
        broker.flushall()  # The jobs are in the database, and need nothing that Redis held.
    tab.wait_for_reply()
    assert WARRANTY in str(site.engine.turns[-1]["messages"])
    expect(tab.text("Background work has stopped.")).to_have_count(0)


def test_without_qdrant_a_reply_says_what_it_lacks_and_a_lost_index_is_filled_again(site, tab):
    ada, base, small = site.ada, library.new_base(site.ada), "The pump is painted green."
    library.upload(ada, "handbook.md", library.handbook(WARRANTY, sections=8), base)
    assert WARRANTY in library.found(ada, base, QUESTION)[0]
    chat = ada.new_chat()
    with stopped(site.qdrant):
        sources = {"vector_store_ids": [base], "file_ids": [library.upload(ada, "a.txt", small)]}
        reply, prompt = library.answered(ada, site.engine, chat, QUESTION, "No idea.", **sources)
        assert reply["trace"]["unsearched"]
        assert (small in str(prompt), WARRANTY in str(prompt)) == (True, False)
        refused = ada.post(f"api/knowledge-bases/{base}/search", json={"query": QUESTION})
        assert (refused.status_code, "Qdrant" in refused.json()["message"]) == (503, True)
        library.upload(ada, "valve.md", "The Quux valve opens at nine bar.", base)
        tab.open(f"c/{chat}")
        expect(tab.text("File search is down.")).to_be_visible()
        expect(tab.reply).to_contain_text("Search was down")
        site.qdrant.wipe()
    wait_until(lambda: not outages(site), "the outage to end", pause=0.2)
    expect(tab.text("File search is down.")).to_have_count(0)
    tab.click("Try again")
    expect(tab.answers).to_have_text(site.engine.default)
    tab.wait_for_reply()
    expect(tab.reply).not_to_contain_text("Search was down")
    prompt = str(site.engine.turns[-1]["messages"])
    assert (prompt.count(small), prompt.count(WARRANTY)) == (1, 1)
    assert "nine bar" in library.found(ada, base, "When does the Quux valve open?")[0]


def test_without_the_database_a_reply_and_a_message_wait_and_neither_is_lost(site, tab):
    site.engine.script(Reply("One ", gate := Gate(), "two"))
    tab.send("Count")
    expect(tab.answers).to_have_text("One")
    with stopped(site.database):
        gate.open()
        tab.send("Written meanwhile")
        expect(tab.text(re.compile("will carry on when it is back"))).to_be_visible()
        for path in ("api/conversations", "v1/models", "admin/"):
            refused = site.app.admin.get(path) if "v1" in path else site.ada.get(path)
            assert (refused.status_code, "its database" in refused.text) == (503, True)
    expect(tab.answers).to_have_text(["One two", site.engine.default])
    assert site.ada.thread(tab.chat_id)[::2] == ["Count", "Written meanwhile"]


def test_a_restart_of_the_database_leaves_no_thread_with_a_dead_connection(site, tab):
    with site.ada.socket() as socket:
        for _ in range(2):
            for _ in range(16):
                socket.send("watch", message_id=str(uuid4()))
            for _ in range(16):
                assert socket.next("error")["code"] == "not_found"
            with stopped(site.database):
                pass


def test_a_full_disk_refuses_an_upload_with_the_cause(site, tab):
    with site.disk.full(lambda: [psutil.Process(site.web.process.pid)]):
        attach(tab, "notes.txt", "Some notes.")
        expect(tab.page.get_by_role("alert")).to_contain_text("disk is full, so this was not saved")
        if site.disk.is_mounted:
            expect(tab.text("Files and messages may be refused.")).to_be_visible()
    library.upload(site.ada, "notes.txt", "Some notes.")
