"""One browser and one app for all these tests; each test gets a person of its own.

The app is served under /chat/, so every test also shows that a path prefix works.
"""

import itertools
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.browser.chromium import chromium, sign_in_as
from tests.browser.relay import Relay
from tests.browser.tab import Tab
from tests.support.app import App, ChatEngine
from tests.support.scripted_engine import DEADLINE
from tests.support.speech import steady_voice

CONTEXT = 2048
LAG = Path(__file__).with_name("lag.js")
_numbers = itertools.count(1)

expect.set_options(timeout=DEADLINE * 1000)


@pytest.fixture(scope="package")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="package")
def running_engine():
    with ChatEngine(context=CONTEXT) as engine:
        yield engine


@pytest.fixture
def engine(running_engine):
    running_engine.reset()
    return running_engine


@pytest.fixture(scope="package")
def app(running_engine, tmp_path_factory):
    folder = tmp_path_factory.mktemp("browser")
    with App(
        folder, engine_url=running_engine.url, base_path="/chat", voices=steady_voice()
    ) as app:
        yield app


@pytest.fixture
def name():
    return f"person{next(_numbers)}"


@pytest.fixture
def person(app, engine, name):
    """The API, as the person at the browser."""
    return app.create_person(name)


@pytest.fixture
def visit(browser, pytestconfig):
    """Opens a tab in a new profile. Fails the test on a script error or a request to elsewhere."""
    contexts, faults = [], []

    def on_request(request):
        address = urlsplit(request.url)
        # Chromium's own PDF viewer is an extension.
        if address.hostname != "127.0.0.1" and address.scheme not in {"chrome", "chrome-extension"}:
            faults.append(f"A request to {request.url}")

    def on_console(message):
        if "Content Security Policy" in message.text:
            faults.append(message.text)

    def visit(url, person=None, **options):
        context = browser.new_context(**{"reduced_motion": "reduce"} | options)
        contexts.append(context)
        context.set_default_timeout(DEADLINE * 1000)
        context.grant_permissions(["clipboard-read", "clipboard-write"])
        context.on("weberror", lambda error: faults.append(error.error.stack))
        context.on("request", on_request)
        context.on("console", on_console)
        if lag := pytestconfig.getoption("lag"):
            context.add_init_script(f"({LAG.read_text()})({lag})")
        if person:
            sign_in_as(context, person)
        return Tab(context.new_page(), url)

    yield visit
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def tab(app, person, visit):
    return visit(app.url, person).open()


@pytest.fixture
def relay(app):
    with Relay(app) as relay:
        yield relay
