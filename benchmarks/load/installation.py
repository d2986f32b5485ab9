"""A running Hearth with every feature on, and the people who use it."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import psutil
from django.conf import settings
from django.contrib import auth
from django.contrib.sessions.backends.db import SessionStore
from django.db import transaction

from benchmarks.load.options import Options
from chatapp.accounts import keys
from chatapp.accounts.models import User
from chatapp.conversations.models import Conversation
from chatapp.memory.models import Memory
from chatapp.policies.models import Policy
from tests.support.app import App

MEMORIES = ("I work in the finance team in Leeds.", "I prefer short answers.", "My cat is Miso.")
_IDLE_SECONDS = 0.2
_IDLE_SHARE = 0.1  # of one core
_DEADLINE_SECONDS = 120


@dataclass(frozen=True)
class Person:
    user: User
    key: str
    cookie: str

    def new_chat(self) -> str:
        return str(Conversation.objects.create(owner=self.user).id)


@transaction.atomic
def people(count: int, *, admin: bool = False) -> list[Person]:
    """Every other one has memories. The rest use the answer cache, which memories rule out."""
    made, first = [], User.objects.count()
    for number in range(count):
        user = User.objects.create(
            username=f"person{first + number}", is_superuser=admin, is_staff=admin
        )
        if number % 2 == 0:
            Memory.objects.bulk_create(Memory(owner=user, text=text) for text in MEMORIES)
        session = SessionStore()
        session[auth.SESSION_KEY] = str(user.pk)
        session[auth.BACKEND_SESSION_KEY] = settings.AUTHENTICATION_BACKENDS[0]
        session[auth.HASH_SESSION_KEY] = user.get_session_auth_hash()
        session.create()
        cookie = f"{settings.SESSION_COOKIE_NAME}={session.session_key}"
        made.append(Person(user, keys.create(user), cookie))
    return made


class Installation:
    def __init__(self, app: Any) -> None:
        self.app = app
        self.web: psutil.Process = app.child("web")
        self.socket_url = f"ws://127.0.0.1:{app.port}/ws"

    def api(self, person: Person) -> Any:
        return self.app.client(headers={"Authorization": f"Bearer {person.key}"})

    def processes(self) -> list[psutil.Process]:
        supervisor = psutil.Process(self.app.process.pid)
        return [supervisor, *supervisor.children(recursive=True)]

    def engine(self) -> tuple[str, str]:
        """Its address and key, as the supervisor gave them to the web process."""
        environment = self.web.environ()
        return environment["HEARTH_ENGINE_URL"], environment["HEARTH_ENGINE_KEY"]

    async def idle(self) -> None:
        """Until loading, jobs and warming are done, as they would be while a person types."""
        deadline = time.monotonic() + _DEADLINE_SECONDS
        while time.monotonic() < deadline:
            with suppress(psutil.NoSuchProcess):  # one that ends was not idle
                before = cpu_seconds(*(processes := self.processes()))
                await asyncio.sleep(_IDLE_SECONDS)
                if cpu_seconds(*processes) - before <= _IDLE_SECONDS * _IDLE_SHARE:
                    return
        raise SystemExit("Hearth never became idle.")


def cpu_seconds(*processes: psutil.Process) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes)


@contextmanager
def running(options: Options, engine_url: str | None = None) -> Iterator[Installation]:
    """Fails if a process was restarted, or logged an error, meanwhile."""
    policy = Policy.objects.get(is_default=True)
    policy.system_prompt = "You are the assistant of a small firm. Be accurate and polite."
    policy.save()
    policy.word_lists.create(name="Code names", action="redact", words="Bluebird\nProject Falcon")
    with App(options.folder, model=options.model, threads=None, engine_url=engine_url) as app:
        installation = Installation(app)
        children = psutil.Process(app.process.pid).children()
        yield installation
        if "Traceback" in app.log or not all(child.is_running() for child in children):
            raise SystemExit(f"Something failed:\n{app.log[-8000:]}")
