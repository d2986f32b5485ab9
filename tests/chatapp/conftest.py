"""Two running installations that the tests share. In each, `ada` owns things and `eve` does not.

A test gets the embedded one, unless it is marked with `tests.chatapp.stacks.on_both` or
`on_services`. Its engine says what the test scripts.
"""

from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from django.db.models.signals import post_migrate

from tests.support.app import App, ChatEngine
from tests.support.services import Redis, postgresql
from tests.support.speech import steady_voice


@pytest.fixture(scope="session")
def django_db_setup(django_db_setup):
    """Hearth reads no permission rows, and making them again is most of a flush between tests."""
    assert post_migrate.disconnect(dispatch_uid="django.contrib.auth.management.create_permissions")


@contextmanager
def installation(folder, **settings):
    with ChatEngine() as engine, App(folder, engine_url=engine.url, **settings) as app:
        people = {name: app.create_person(name) for name in ("ada", "eve")}
        app.console.switch_answer_cache_off()
        yield SimpleNamespace(
            app=app, engine=engine, settings=settings, console=app.console, **people
        )


@pytest.fixture(scope="session")
def embedded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("embedded")
    with installation(folder, log_level="debug", voices=steady_voice()) as running:
        yield running


@pytest.fixture(scope="session")
def services(tmp_path_factory):
    folder = tmp_path_factory.mktemp("services")
    with (
        Redis() as redis,
        postgresql() as database_url,
        installation(folder, redis_url=redis.url, database_url=database_url) as running,
    ):
        running.redis = redis
        yield running


@pytest.fixture(scope="session")
def with_judge(tmp_path_factory):
    with installation(tmp_path_factory.mktemp("with_judge"), judge=None) as running:
        yield running


@pytest.fixture
def stack(request):
    running = request.getfixturevalue(getattr(request, "param", "embedded"))
    running.engine.reset()
    logged = len(running.app.log)
    yield running
    assert "Traceback" not in running.app.log[logged:]


@pytest.fixture
def app(stack):
    return stack.app


@pytest.fixture
def scripted(stack):
    return stack.engine


@pytest.fixture
def console(stack):
    return stack.console


@pytest.fixture
def ada(stack):
    return stack.ada


@pytest.fixture
def eve(stack):
    return stack.eve


@pytest.fixture
def chat(ada):
    return ada.new_chat()
