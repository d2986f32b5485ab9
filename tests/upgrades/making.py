"""Makes this version's data folder, with something of every stored kind, for later ones to open.

`python -m tests.upgrades.making` writes folders/VERSION.zip. It holds the folder as a stopped
`hearth up` left it, and `known.json`: what its routes answered, and what its tables held.
"""

import json
import sys
import tempfile
import time
import tomllib
import zipfile
from contextlib import closing
from pathlib import Path

import tests.environment  # noqa: F401 (away from the user's installation)
from tests.chatapp.knowledge import library
from tests.support.app import PASSWORD, ROOT, App, ChatEngine
from tests.support.console import Console
from tests.support.pictures import disc, photo
from tests.support.scripted_engine import Call, Gate, Reply, wait_until
from tests.upgrades import folder

# Rows that last only while something is under way.
_PASSING = {"accounts_attempts", "jobs_job", "knowledge_removal", "policies_unchecked"}
_UNUSED = {"accounts_user_user_permissions", "auth_group_permissions", "django_admin_log"}
_FILLER = "I have been reading about rivers, and it is hard to stop once one has begun. "
_IMPORTED = {
    "id": "from-elsewhere",
    "title": "Brought along",
    "create_time": 1_700_000_000,
    "current_node": "q",
    "mapping": {
        "q": {
            "parent": None,
            "message": {
                "author": {"role": "user"},
                "content": {"content_type": "text", "parts": ["An imported question"]},
            },
        }
    },
}

# What an admin sets in the panel. Nothing that has an address is switched on.
_SETTINGS = """
    from chatapp.turns import suspension
    from chatapp.accounts.sealing import seal
    from chatapp.catalog.models import Entry as Model
    ada, bob, root = (User.objects.get(username=name) for name in ("ada", "bob", "root"))
    team = Group.objects.create(name="Research")
    team.user_set.add(ada, bob)
    suspension.suspend(User.objects.create(username="sam"))
    for name in ("ada", "bob", "root", "sam", "revoked"):
        owner = ada if name == "revoked" else User.objects.get(username=name)
        key = owner.api_keys.create(name=name, digest=keys.digest(f"test-only-{name}"), hint="only")
    keys.revoke(key)
    policy = Policy.objects.create(
        name="Sailors", system_prompt="Talk like a sailor.", foreign_models="far-away"
    )
    policy.groups.add(team)
    policy.word_lists.create(name="Code names", action="block", words="bluebird")
    Plan.objects.create(name="Generous", requests_per_minute=777).groups.add(team)
    UserOverride.objects.create(user=ada, tokens_per_day=8_888_888)
    KeyOverride.objects.create(key=ApiKey.objects.get(name="bob"), requests_per_minute=555)
    provider = Provider.objects.create(
        name="Head office", enabled=False, issuer="https://sso.invalid", client_id="hearth",
        client_secret=seal("test-only-client"),
    )
    provider.mappings.create(claim="scientists", group=team)
    provider.identities.create(subject="subject-1", user=bob)
    MailServer.objects.create(host="", username="postie", password=seal("test-only-mail"))
    server = McpServer.objects.create(
        name="clock", address="clock", token=seal("test-only-mcp"), enabled=False
    )
    server.tools.create(name="now", title="Time of day", parameters={}, read_only=True)
    Approval.objects.create(id="0" * 32, user=ada, granted=True)
    ToolSettings.objects.create(pk=1, private_addresses="wiki.invalid")
    CacheSettings.objects.create(pk=1, lifetime_hours=4321)
    Dismissal.objects.create(digest=keys.digest("a question that was dismissed"))
    Model.objects.create(
        kind="foreign", name="far-away", source="scripted", url=ENGINE, context_length=4096,
        sealed_secret=seal("test-only-foreign"), is_watched=False,
    )
    MemoryBudget.objects.create(pk=1, idle_minutes=1234)
    Watch.objects.create(pk=1, hours=0, metrics_digest=keys.digest("test-only-metrics"))
    Sample.objects.create(model="scripted", running=1, queued=0, kv_use=0.25)
    Check.objects.create(model="scripted", series="old", score=87.5, speed=20)
    Alert.objects.create(key="old", text="The disk was nearly full.", ended_at=root.date_joined)
    team.pk
"""
_PUBLISHING = """
    from chatapp.answers.jobs import warm
    PublishedQuestion.objects.create(question="Where is the lost property?", source="Reception.")
    warm()
    PublishedAnswer.objects.exclude(text="").count()
"""
# Last, since these replace the secrets that were random with ones that say what they are.
_SECRETS = """
    from django.utils import timezone
    ApiKey.objects.exclude(hint="only").update(revoked_at=timezone.now())
    SignInLink.objects.filter(user__username="newcomer").update(
        digest=keys.digest("test-only-invitation")
    )
    Session.objects.exclude(pk=SESSION).delete()
    Session.objects.update(session_key="testonlysession")
    phone = Authenticator.objects.create(user=bob, secret=seal(TOTP), confirmed=True)
    phone.recovery_codes.create(digest=keys.digest("testonlycode"))
    Suggestion.objects.get_or_create(example=Message.objects.earliest("created_at"), people=5)
    None
"""
_PANEL = {
    "accounts/user/": ["ada", "bob", "sam", "newcomer"],
    "accounts/provider/": ["Head office"],
    "answers/publishedquestion/": ["Where is the lost property?"],
    "auth/group/": ["Research"],
    "models/": ["far-away"],
    "panel/auditevent/": ["newcomer"],
    "plans/plan/": ["Generous", "777"],
    "policies/case/": ["ada"],
    "policies/policy/": ["Sailors"],
    "policies/wordlist/": ["Code names"],
    "tools/mcpserver/": ["clock"],
}


def _converse(ada, engine):
    """A chat in a project, with branches, and one that is long enough to have been compacted."""
    ada.call("PATCH", "preferences", instructions="Call me Captain.", temperature=0.3)
    ada.call("POST", "memories", text="My boat is called Petrel.")
    for enabled in (False, True):
        ada.call("PATCH", "memories", enabled=enabled)
    ada.call("PATCH", "account/training", enabled=True)
    project = ada.call("POST", "projects", name="Voyage", instructions="Use knots.")["id"]
    chat = ada.new_chat(project_id=project)
    engine.script("Noted.", "Port.", "Starboard.", "Astern.")
    first = ada.ask(chat, folder.WORDS)
    left = ada.ask(chat, "Which side?")
    ada.finished(ada.call("POST", f"messages/{left['id']}/regenerate")["id"])
    last = ada.ask(chat, "Which way?", parent_id=first["id"])
    ada.call("PATCH", f"conversations/{chat}", title="Bearings", pinned=True)
    ada.call("PUT", f"messages/{last['id']}/feedback", rating="up", comment="Shipshape.")
    ada.call("POST", f"messages/{left['id']}/report", note="Wrong side.")
    share = ada.call("POST", f"conversations/{chat}/shares", public=True)["id"]

    long = ada.new_chat()
    ada.ask(long, "My tortoise is called Admiral.")
    for _ in range(6):
        ada.ask(long, _FILLER * 60)
    wait_until(lambda: ada.call("GET", f"conversations/{long}/compactions")["items"], pause=0.1)
    ada.ask(long, "What is my pet called?")

    archived = ada.new_chat()
    assert ada.ask(archived, "Tell me about bluebird.")["status"] == "blocked"
    ada.call("PATCH", f"conversations/{archived}", archived=True)
    export = {"file": ("conversations.json", json.dumps([_IMPORTED]))}
    report = f"imports/{ada.post('api/imports', files=export).json()['id']}"
    wait_until(lambda: ada.call("GET", report)["status"] == "complete", "the import")
    return {"chat": chat, "long_chat": long, "project": project, "share": share}


def _bring_files(ada, engine, team, project):
    """A knowledge base that is cited, a picture, and steps of tools, one of which makes a file."""
    base = library.new_base(ada, group_ids=[team])
    library.upload(ada, "handbook.md", library.handbook(library.WARRANTY, sections=3), base)
    ada.call("PUT", f"projects/{project}/knowledge-bases", ids=[base])
    engine.script(library.WARRANTY)
    assert ada.ask(ada.new_chat(), library.QUESTION, vector_store_ids=[base])["citations"]

    ticket = library.upload(ada, "ticket.jpg", photo(disc(size=(640, 480), words="Gate 47 Lisbon")))
    engine.script("Gate 47.")
    ada.ask(pictured := ada.new_chat(), "Which gate?", file_ids=[ticket])

    table = library.upload(ada, "sales.csv", "town,sold\nOslo,3\nBern,4\n")
    engine.script(Reply(Call("calculator", {"expression": "6 * 7"})), "It is 42.")
    engine.script("open('out.txt', 'w').write(open('sales.csv').read().upper())", "Done.")
    ada.ask(chat := ada.new_chat(), "Six boxes of seven?", tool="auto")
    assert ada.ask(chat, "Shout it.", tool="python", file_ids=[table])["tool_calls"][0]["files"]
    return {"base": base, "pictured_chat": pictured}


def _paths(ids, console):
    def every(model):
        return console.run(f"list({model}.values_list('pk', flat=True))")

    chats = every("Conversation.objects.filter(owner=ada)")
    messages = every("Message.objects.filter(conversation__owner=ada)")
    parts = ("", "/compactions", "/knowledge-bases")
    return [
        *("api/conversations", "api/conversations?archived=true", "api/conversations?pinned=true"),
        *("api/projects", "api/preferences", "api/memories", "api/shares", "api/imports"),
        *("api/account/training", "api/knowledge-bases", "api/search?q=quokka"),
        *("v1/files", "v1/vector_stores", f"v1/vector_stores/{ids['base']}/files"),
        f"api/shared/{ids['share']}",
        f"api/projects/{ids['project']}/knowledge-bases",
        f"api/knowledge-bases/{ids['base']}/files",
        *(f"api/conversations/{chat}{part}" for chat in chats for part in parts),
        *(f"api/messages/{each}" for each in messages),
        *(f"api/files/{file}{part}" for file in every("File.objects") for part in ("", "/content")),
    ]


def _live_in(app, engine, console):
    app.create_person("root", admin=True).call("PATCH", "admin/site", public_shares=True)
    ada, bob = app.create_person("ada"), app.create_person("bob")
    app.invite("newcomer")
    console.run(
        f"ENGINE, TOTP, SESSION = {(engine.url, folder.TOTP, ada.cookies['hearth_session'])}\n0"
    )
    team = console.run(_SETTINGS)
    engine.background = "Rivers came up."
    ids = _converse(ada, engine)
    ids |= _bring_files(ada, engine, team, ids["project"])
    due = "Job.objects.filter(owner__isnull=False).count()"
    wait_until(lambda: not console.run(due), "titles and summaries", pause=0.2)
    engine.script("Hold the button for ten seconds.")
    bob.ask(bob.new_chat(), folder.CACHED_QUESTION)  # Ada has memories, and so no cached answers.
    engine.background = "At reception."
    assert console.run(_PUBLISHING)
    reader = folder.key_holder(app, "ada")
    answers = {path: folder.answer(reader, path) for path in _paths(ids, console)}

    engine.script(Reply("Half ", Gate()))
    ids["unfinished"] = bob.say(bob.new_chat(), "Go on")
    bob.message_when(ids["unfinished"], lambda message: message["content"])
    console.run(_SECRETS)
    return {"password": PASSWORD, "ids": ids, "answers": answers, "panel": _PANEL}


def make(target):
    with tempfile.TemporaryDirectory() as scratch, ChatEngine() as engine:
        app = App(scratch, engine_url=engine.url)
        (app.data / "mcp").mkdir(parents=True)
        (app.data / "mcp" / "clock").write_text("#!/bin/sh\n")
        (app.data / "secret_key").write_text(folder.SECRET_KEY)
        with app, closing(Console(app)) as console:
            known = _live_in(app, engine, console)
        assert "Traceback" not in app.log, app.log
        rows = folder.rows(app.data)
        empty = {table for table, count in rows.items() if not count} - _PASSING - _UNUSED
        assert not empty, f"Nothing is stored in {sorted(empty)}. Add something above."
        lasting = {table: count for table, count in rows.items() if table not in _PASSING}
        known |= {"made_at": int(time.time()), "rows": lasting}

        (app.data / "hearth.reserve").unlink(missing_ok=True)  # 16 MB of noise
        entries = {"known.json": json.dumps(known, indent=1).encode()}
        for path in sorted(filter(Path.is_file, app.data.rglob("*"))):
            entries[path.relative_to(app.folder).as_posix()] = path.read_bytes()
        for name, content in entries.items():
            for local in (scratch, str(ROOT), f"{Path.home()}/.", sys.prefix):
                assert local.encode() not in content, f"{name} holds the path {local}."
        with zipfile.ZipFile(target, "x", zipfile.ZIP_LZMA) as archive:
            for name, content in entries.items():
                archive.writestr(name, content)


if __name__ == "__main__":
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    if (target := folder.KEPT / f"{version}.zip").exists():
        sys.exit(f"{target} is there already, and a released version's folder is never made again.")
    make(target)
    print(f"Wrote {target}.")
