"""Another process on a running installation's database, which runs the Python that it is given.

Every model is in scope by its name, and the value of the last expression comes back as JSON.
"""

import ast
import json
import subprocess
import sys
import textwrap
import traceback
from pathlib import Path
from uuid import uuid4

MIGRATE = "from chatapp.ops import schema; schema.migrate()"
_MEMBER = """
    user = User.objects.create(username={name!r}, is_superuser={admin})
    user.groups.add(group := Group.objects.create(name=user.username))
    Plan.objects.create(name=user.username, **{plan!r}).groups.add(group)
    policy = Policy.objects.create(name=user.username, **{policy!r})
    policy.groups.add(group)
    for action, words in {lists!r}.items():
        policy.word_lists.create(name=user.username + action, action=action, words=words)
    keys.create(user)
"""
_KEY = """
    import io
    from django.core.management import call_command
    call_command("apikey", {name!r}, admin={admin}, stdout=(printed := io.StringIO()))
    printed.getvalue().strip()
"""


class Console:
    def __init__(self, app):
        self.app = app
        self.process = subprocess.Popen(
            [sys.executable, "-m", "tests.support.console"],
            cwd=Path(__file__).parents[2],
            env=app.environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def begin(self, code):
        print(json.dumps(textwrap.dedent(code)), file=self.process.stdin, flush=True)

    def result(self):
        answer = json.loads(self.process.stdout.readline())
        assert "error" not in answer, answer["error"]
        return answer["value"]

    def run(self, code):
        self.begin(code)
        return self.result()

    def member(self, *, admin=False, policy=None, lists=None, **plan):
        """A client for a new person, alone in a group with that plan, policy and word lists."""
        name = uuid4().hex
        values = {"name": name, "admin": admin, "policy": policy or {}, "lists": lists or {}}
        return self.client(name, self.run(_MEMBER.format(plan=plan, **values)))

    def key(self, name, admin=False):
        """What `hearth apikey` prints."""
        return self.run(_KEY.format(name=name, admin=admin))

    def switch_answer_cache_off(self):
        """For tests that open several chats with the same words, and want the engine each time."""
        self.run("CacheSettings.objects.update_or_create(pk=1, defaults={'lifetime_hours': 0})")

    def switch_classifier_off(self):
        """In every policy so far, which saves a web process loading the embedder."""
        self.run("Policy.objects.update(classifier='none')")

    def client(self, name, key):
        client = self.app.client(headers={"Authorization": f"Bearer {key}"})
        client.name, client.key = name, key
        return client

    def events(self, person):
        mine = f"UsageEvent.objects.filter(user__username={person.name!r})"
        return self.run(f"list({mine}.order_by('at').values())")

    def close(self):
        self.process.kill()
        self.process.communicate()


def _serve():
    from chatapp.ops.startup import start_django

    start_django()
    from django.apps import apps
    from django.db import connection

    from chatapp.accounts import keys

    scope = {model.__name__: model for model in apps.get_models()} | {"keys": keys}
    for line in sys.stdin:
        try:
            *statements, last = ast.parse(json.loads(line)).body
            exec(compile(ast.Module(statements, []), "<console>", "exec"), scope)
            answer = {"value": eval(ast.unparse(last), scope)}
        except Exception:  # noqa: BLE001 (the test fails with it)
            answer = {"error": traceback.format_exc()}
        if connection.vendor == "postgresql":  # which some tests restart
            connection.close()
        print(json.dumps(answer, default=str), flush=True)


if __name__ == "__main__":
    _serve()
