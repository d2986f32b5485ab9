"""A real `hearth up` on a data folder of its own and a free port.

    with ChatEngine() as engine, App(tmp_path, engine_url=engine.url) as app:
        app.url, app.setup_link           # "http://127.0.0.1:PORT/", the first admin's link
        app.create_person("ada")          # can then sign in with PASSWORD
        ada = app.api("ada")              # an httpx client with a key, and the calls of `Api`
        engine.script(Reply("Hello"))

Without `engine_url` it starts its own engine, with the real 135M model. A new data folder starts
with a copy of a migrated database, unless `migrated=False`. With `classifier=False` the policies in
that copy have none, which saves loading the embedder where nothing else needs it.
"""

import json
import os
import re
import shutil
import signal
import sqlite3
import subprocess
import sys
from collections import deque
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path

import httpx
import psutil
from websockets.sync.client import connect

from tests.support.cache import cached
from tests.support.console import MIGRATE, Console
from tests.support.scripted_engine import DEADLINE, Reply, ScriptedEngine, wait_until

ROOT = Path(__file__).parents[2]
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PASSWORD = "correct horse battery"


class ChatEngine(ScriptedEngine):
    """Titles, summaries and warming never use up the replies that a test has scripted.

    They get `background`: a text, a Reply, or a function from the request's body to either.
    The judge's questions get `verdict`: a function from the quoted material to a bool or a reply.
    A request for what to read of the files gets `plan`: a dict, a reply, or a function as above.
    A request for a query of a table gets `query`, likewise.
    """

    background = ""
    verdict = None
    plan = ""
    query = ""

    @property
    def turns(self):
        others = (_is_idle, _is_judged, _is_planning, _is_querying)
        return [body for body in self.requests if not any(is_it(body) for is_it in others)]

    @property
    def plannings(self):
        return [body for body in self.requests if _is_planning(body)]

    @property
    def queryings(self):
        return [body for body in self.requests if _is_querying(body)]

    @property
    def idle_work(self):
        return [body for body in self.requests if _is_idle(body) and not _is_judged(body)]

    @property
    def judged(self):
        return [body for body in self.requests if _is_judged(body)]

    def reset(self):
        super().reset()
        self.background, self.verdict, self.plan, self.query = "", None, "", ""

    def _choose(self, body):
        if _is_judged(body):
            reply = self.verdict(body["messages"][-1]["content"]) if self.verdict else "Perhaps"
            reply = ("Yes" if reply else "No") if isinstance(reply, bool) else reply
        elif _is_planning(body):
            reply = self.plan(body) if callable(self.plan) else self.plan
            reply = json.dumps(reply) if isinstance(reply, dict) else reply
        elif _is_querying(body):
            reply = self.query(body) if callable(self.query) else self.query
            reply = json.dumps(reply) if isinstance(reply, dict) else reply
        elif _is_idle(body):
            reply = self.background(body) if callable(self.background) else self.background
        else:
            return super()._choose(body)
        reply = Reply(reply) if isinstance(reply, str) else reply
        return reply, list(getattr(reply, "steps", ()))


def _is_judged(body):
    return body.get("max_tokens") == 1 and body.get("top_logprobs") == 20


def _is_querying(body):
    opening = str(body.get("messages", [{}])[0].get("content"))
    return opening.startswith("You turn a user's last message into") and not _is_idle(body)


def _is_planning(body):
    opening = str(body.get("messages", [{}])[0].get("content"))
    return opening.startswith("You choose what to read") and not _is_idle(body)


def _is_idle(body):
    return body.get("priority", 0) >= 10  # replies have 0 to 9


@cache
def migrated_database():
    def migrate(folder):
        with closing(Console(App(folder))) as console:
            console.run(MIGRATE)
            console.run("from django.db import connection; connection.close()")  # empties its log

    return cached("migrated", ["chatapp"], migrate) / "data/hearth.sqlite3"


class App:
    """Keyword settings become variables: `base_path="/chat"` is HEARTH_BASE_PATH."""

    def __init__(
        self,
        folder,
        *,
        host="127.0.0.1",
        port=0,
        flags=(),
        migrated=True,
        classifier=True,
        **settings,
    ):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.host, self.port, self.flags = host, port, flags
        self.scheme = "http"
        usual = {"data": self.folder / "data", "model": MODEL, "threads": 1, "judge": "off"}
        usual["citation_model"] = "off"
        settings = usual | settings
        self.data = Path(settings["data"])
        self.base_path = settings.get("base_path", "")
        variables = {f"HEARTH_{k.upper()}": str(v) for k, v in settings.items() if v is not None}
        self.environment = os.environ | variables
        self.process = None
        self._log = self.folder / "log"
        self._migrated = migrated and not settings.get("database_url")
        self._classifier = classifier
        self._admin = self._console = None
        self._clients = []

    @property
    def origin(self):
        return f"{self.scheme}://127.0.0.1:{self.port}"

    @property
    def url(self):
        return f"{self.origin}{self.base_path}/"

    @property
    def log(self):
        """What it has printed since it was last launched."""
        return self._log.read_text(errors="replace")

    @property
    def setup_link(self):
        found = re.search(r"\S+/welcome#\S+", self.log)
        return found and found.group()

    @property
    def console(self):
        """One process, until `stop`."""
        self._console = self._console or Console(self)
        return self._console

    def prepare(self):
        """What `start` does to a new data folder."""
        if self._migrated and not self.data.exists():
            self.data.mkdir(0o700, parents=True)
            copy = shutil.copy(migrated_database(), self.data)
            if not self._classifier:
                with closing(sqlite3.connect(copy)) as database, database:
                    database.execute("UPDATE policies_policy SET classifier = 'none'")
        return self

    def launch(self):
        """Start it without waiting for anything. A restart keeps the port."""
        command = [sys.executable, ROOT / "manage.py", "up", "--host", self.host]
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [*command, "--port", str(self.port), *self.flags],
                env=self.environment,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        return self

    def start(self, ready=True):
        self.prepare().launch()
        try:
            self.wait_for(ready)
        except BaseException:
            self.stop()
            raise
        return self

    def wait_for(self, ready=True):
        def announced():
            assert self.process.poll() is None, f"hearth up exited:\n{self.log}"
            return re.search(f"Hearth is {'ready' if ready else 'starting'} at (\\S+)", self.log)

        address = wait_until(announced, "hearth up", timeout=180, pause=0.05).group(1)
        self.port = self.port or httpx.URL(address).port

    def stop(self):
        for client in self._clients:
            client.close()
        if self._console:
            self._console.close()
        self._clients, self._admin, self._console = [], None, None
        if self.process and self.process.poll() is None:
            self.process.send_signal(signal.SIGINT)
            self.process.wait(DEADLINE)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def child(self, kind):
        """The supervisor's "web", "worker" or "engine" process."""
        word = "inference.server" if kind == "engine" else kind

        def find():
            for child in psutil.Process(self.process.pid).children():
                with suppress(psutil.Error):
                    if word in child.cmdline():
                        return child
            return None

        return wait_until(find, f"the {kind} process")

    def files_with(self, word):
        """The files, of the data folder and the log, that hold a word."""
        found = []
        for path in [self._log, *self.data.rglob("*")]:
            with suppress(FileNotFoundError, IsADirectoryError):
                found += [path.name] * (word.encode() in path.read_bytes())
        return found

    def hearth(self, *words, check=True):
        """Run a command on this installation."""
        return subprocess.run(
            [sys.executable, ROOT / "manage.py", *map(str, words)],
            env=self.environment,
            capture_output=True,
            text=True,
            timeout=120,
            check=check,
        )

    def api(self, name, admin=False):
        return self.console.client(name, self.console.key(name, admin))

    def client(self, **options):
        self._clients.append(Api(base_url=self.url, timeout=DEADLINE, trust_env=False, **options))
        return self._clients[-1]

    @property
    def admin(self):
        """A client for an admin called "root", who has only a key."""
        self._admin = self._admin or self.api("root", admin=True)
        return self._admin

    def invite(self, name, admin=False):
        return self.admin.call("POST", "admin/invitations", username=name, is_admin=admin)["url"]

    def create_person(self, name, admin=False):
        """Give a person PASSWORD, and return a client that is signed in as their browser is."""
        client = self.client()
        token = self.invite(name, admin).partition("#")[2]
        client.with_session("POST", "links/redeem", token=token, password=PASSWORD)
        return client


class Api(httpx.Client):
    def call(self, method, path, /, **body):
        response = self.request(method, f"api/{path}", json=None if method == "GET" else body)
        assert response.is_success, f"{method} {path}: {response.status_code} {response.text}"
        return response.json() if response.content else None

    def with_session(self, method, path, /, **body):
        """A call that answers with a session, whose CSRF token is then kept."""
        self.headers["X-CSRFToken"] = self.call("GET", "session")["csrf_token"]
        session = self.call(method, path, **body)
        self.headers["X-CSRFToken"] = session["csrf_token"]
        return session

    def new_chat(self, **body):
        return self.call("POST", "conversations", **body)["id"]

    def say(self, chat, content, **body):
        """Send a message, and return its reply's id."""
        path = f"conversations/{chat}/messages"
        return self.call("POST", path, content=content, **body)["reply_id"]

    def ask(self, chat, content, **body):
        """Send a message, and return its finished reply."""
        return self.finished(self.say(chat, content, **body))

    def message(self, message_id):
        return self.call("GET", f"messages/{message_id}")

    def message_when(self, message_id, condition, timeout=DEADLINE):
        def check():
            message = self.message(message_id)
            return condition(message) and message

        return wait_until(check, f"message {message_id}", timeout, pause=0.03)

    def finished(self, message_id, timeout=DEADLINE):
        live = ("queued", "streaming")
        return self.message_when(
            message_id, lambda m: m["status"] not in live and not m["citations_pending"], timeout
        )

    def thread(self, chat):
        return [m["content"] for m in self.call("GET", f"conversations/{chat}")["messages"]]

    @contextmanager
    def socket(self, query="", **headers):
        request = self.build_request("GET", f"ws{query}")
        kept = {k: v for k, v in request.headers.items() if k in ("authorization", "cookie")}
        url = str(request.url.copy_with(scheme="ws"))
        with connect(
            url, additional_headers=kept | headers, proxy=None, open_timeout=DEADLINE
        ) as ws:
            yield Socket(ws)


class Socket:
    """Keeps each reply's text as a browser does, and fails on a gap or a repeat."""

    def __init__(self, connection):
        self.connection = connection
        self.texts = {}
        self._unread = deque()

    def send(self, kind, /, **fields):
        self.connection.send(json.dumps({"type": kind} | fields))

    def watch(self, reply_id, text=""):
        self.texts[reply_id] = text
        self.send("watch", message_id=reply_id, offset=_length(text))

    def next(self, kind, condition=lambda _: True):
        """The first event of that kind, not yet taken, that meets the condition."""
        while True:
            for event in self._unread:
                if event["type"] == kind and condition(event):
                    self._unread.remove(event)
                    return event
            self._read()

    def wait_for_text(self, reply_id, condition):
        while not condition(self.texts.get(reply_id, "")):
            self._read()
        return self.texts[reply_id]

    def ended(self, reply_id):
        message = self.next("message", lambda event: event["message"]["id"] == reply_id)["message"]
        if message["status"] != "blocked":  # which takes its text back
            assert self.texts.get(reply_id, "") == message["content"]
        return message

    def _read(self):
        event = json.loads(self.connection.recv(DEADLINE))
        if event["type"] == "delta":
            text = self.texts.get(event["message_id"], "")
            assert event["offset"] == _length(text), f"{event} after {text!r}"
            self.texts[event["message_id"]] = text + event["text"]
        self._unread.append(event)


def _length(text):
    return len(text.encode("utf-16-le")) // 2
