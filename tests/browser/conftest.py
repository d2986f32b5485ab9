"""One browser and one app for all these tests; each test gets a person of its own.

The app is served under /chat/, so every test also shows that a path prefix works.
"""

import itertools

import pytest
from huggingface_hub import hf_hub_download
from playwright.sync_api import expect

from tests.browser.chromium import SHELL, chromium, microphone_flags, sign_in_as
from tests.browser.profiles import Profiles
from tests.browser.relay import Relay
from tests.browser.tab import Tab
from tests.support.app import App, ChatEngine
from tests.support.scripted_engine import DEADLINE
from tests.support.speech import steady_voice

CONTEXT = 2048
_numbers = itertools.count(1)

expect.set_options(timeout=DEADLINE * 1000)


@pytest.fixture(scope="package")
def sound_file(tmp_path_factory):
    """What the microphone hears. A test that needs it writes it."""
    return tmp_path_factory.mktemp("microphone") / "sound.wav"


@pytest.fixture(scope="package")
def browser(sound_file):
    plain_http = ["--host-resolver-rules=MAP hearth.test 127.0.0.1", "--no-proxy-server"]
    with chromium(*microphone_flags(sound_file), *plain_http, names=SHELL) as browser:
        yield browser


@pytest.fixture(scope="package")
def profiles(browser, pytestconfig):
    return Profiles(browser, pytestconfig.getoption("lag"))


@pytest.fixture(scope="package")
def running_engine():
    with ChatEngine(context=CONTEXT) as engine:
        yield engine


@pytest.fixture
def engine(running_engine):
    running_engine.reset()
    return running_engine


@pytest.fixture(scope="package")
def whisper_folder(tmp_path_factory):
    """The speech model, in a folder where a test can hold up its loading."""
    folder = tmp_path_factory.mktemp("whisper")
    for file in ("config.json", "model.safetensors"):
        cached = hf_hub_download("openai/whisper-base", file, local_files_only=True)
        (folder / file).symlink_to(cached)
    return folder


@pytest.fixture(scope="package")
def app(running_engine, whisper_folder, tmp_path_factory):
    models = {"voices": steady_voice(), "whisper_model": whisper_folder, "vision_model": "off"}
    folder = tmp_path_factory.mktemp("browser")
    with App(folder, engine_url=running_engine.url, base_path="/chat", **models) as app:
        # Until there is an admin with a password, nobody is offered a sign-in.
        app.create_person("first", admin=True)
        yield app


@pytest.fixture
def new_person(app, engine):
    """Like `app.create_person`, but with a copy of a password hash, which is slow to make."""

    def new_person(name, admin=False):
        cookie, key = app.console.run(f"""
            from django.conf import settings
            from django.test import Client
            password = User.objects.get(username="first").password
            role = dict.fromkeys(["is_staff", "is_superuser"], {admin})
            user = User.objects.create(username={name!r}, password=password, **role)
            (client := Client()).force_login(user)
            settings.SESSION_COOKIE_NAME, client.session.session_key
        """)
        person = app.client()
        person.cookies.set(cookie, key, domain="127.0.0.1", path=app.base_path)
        person.headers["X-CSRFToken"] = person.call("GET", "session")["csrf_token"]
        return person

    return new_person


@pytest.fixture
def name():
    return f"person{next(_numbers)}"


@pytest.fixture
def person(new_person, name):
    """The API, as the person at the browser."""
    return new_person(name)


@pytest.fixture
def visit(profiles):
    """Opens a tab in an empty profile. A script error or a request to elsewhere fails the test."""

    def visit(url, person=None, **options):
        page = profiles.new_page(url, **options)
        if person:
            sign_in_as(page.context, person)
        return Tab(page, url)

    yield visit
    assert profiles.close_pages() == []


@pytest.fixture
def blank_tab(app, person, visit):
    """For a test that starts at another address, or prepares something first."""
    return visit(app.url, person)


@pytest.fixture
def tab(blank_tab):
    return blank_tab.open()


@pytest.fixture
def console(app):
    return app.console


@pytest.fixture
def govern(console, person, name):
    """Puts the person in a group with a plan, a policy and a word list of its own."""

    def govern(words="", plan=None, **policy):
        console.run(f"""
            group = Group.objects.create(name={name!r})
            User.objects.get(username={name!r}).groups.add(group)
            Plan.objects.create(name={name!r}, **{plan or {}!r}).groups.add(group)
            policy = Policy.objects.create(name={name!r}, **{policy!r})
            policy.word_lists.create(name={name!r}, words={words!r})
            policy.groups.add(group)
        """)

    return govern


@pytest.fixture
def relay(app):
    with Relay(app) as relay:
        yield relay
