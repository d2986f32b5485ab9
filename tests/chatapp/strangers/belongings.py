"""One of everything that a person can own, and a row for each page of the panel."""

import json
from uuid import uuid4

from tests.chatapp.transfer.exports import chatgpt
from tests.support.scripted_engine import wait_until

SECRET = "marzipan"  # in all that the owner has

_UNREACHED_BY_ROUTES = """
    user = User.objects.get(username={name!r})
    user.groups.add(group := Group.objects.create(name={word!r} + {call!r}))
    keys.create(user, {word!r})
    Approval.objects.create(id={call!r}, user=user)
    case = user.cases.create(kind="message", action="block", text={word!r})
    from django.core.files.base import ContentFile
    chart = user.files.create(name="a", size=len({word!r}), media_type="image/png", status="ready")
    chart.content.save(f"users/{{user.pk}}/files/{{chart.pk}}", ContentFile({word!r}))
    chart.attachments.create(message_id={reply!r})
    key = user.api_keys.latest("created_at")
    dict(group_ids=group.pk, case_id=case.pk, key_id=key.pk, chart_id=chart.pk)
"""
# The addresses are the test's own engine, and the rows that hold them are switched off.
_PANEL_ROWS = """
    from chatapp.accounts import links
    from chatapp.catalog.models import Entry
    from django.apps import apps
    from django.utils import timezone
    user = User.objects.get(username={name!r})
    links.create(user, "")
    Provider.objects.create(name="a", issuer={url!r}, client_id="a", enabled=False)
    McpServer.objects.create(name="a", address={url!r}, enabled=False)
    AuditEvent.objects.create(id={new!r}, at=timezone.now(), actor_name="a", action="a")
    KeyOverride.objects.create(key=user.api_keys.first())
    UserOverride.objects.create(user=user)
    UsageEvent.objects.create(user=user, kind="chat", outcome="complete")
    PublishedQuestion.objects.create(question="Where is the office?")
    Suggestion.objects.create(example=Message.objects.first(), people=3)
    WordList.objects.create(name="a")
    Plan.objects.create(name="a")
    Policy.objects.create(name="a")
    Job.objects.create(name="a", due_at=None)
    rows = dict(
        (model._meta.label_lower.replace(".", "/"), model.objects.values_list("pk").last())
        for model in apps.get_models()
    )
    rows["models"] = [Entry.built_in().pk]
    rows["quality"] = [Check.objects.create(model="a", series="a", score=1).pk]
    dict((page, row[0]) for page, row in rows.items() if row)
"""


def belongings(console, name, program, word):
    """Their ids, by every name that a path or a field gives them."""
    project = program.call("POST", "projects", name=word, instructions=word)["id"]
    chat = program.new_chat(project_id=project)
    program.call("PATCH", f"conversations/{chat}", title=word)
    upload = {"file": (f"{word}.txt", f"The cake is of {word}.".encode())}
    file = program.post("v1/files", files=upload, data={"purpose": "user_data"}).json()["id"]
    base = program.call("POST", "knowledge-bases", name=word)["id"]
    batch = program.post(f"v1/vector_stores/{base}/file_batches", json={"file_ids": [file]})
    reply = program.ask(chat, f"I like {word}.")["id"]
    program.call("PUT", f"messages/{reply}/feedback", rating="up", comment=word)
    export = {"file": (f"{word}.json", json.dumps([chatgpt(title=word)]).encode())}
    imported = program.post("api/imports", files=export).json()["id"]
    for path, status in (f"files/{file}", "ready"), (f"imports/{imported}", "complete"):
        wait_until(lambda p=path, s=status: program.call("GET", p)["status"] == s, path, 240, 0.2)

    call = str(uuid4())
    unreached = _UNREACHED_BY_ROUTES.format(name=name, word=word, call=call, reply=reply)
    return console.run(unreached) | {
        **dict.fromkeys(["message_id", "parent_id", "before"], reply),
        **dict.fromkeys(["base_id", "store_id", "vector_store_ids", "ids"], base),
        **dict.fromkeys(["file_id", "file_ids", "read_all_ids"], file),
        "batch_id": batch.json()["id"],
        "call_id": call,
        "conversation_id": chat,
        "import_id": imported,
        "memory_id": program.call("POST", "memories", text=f"I like {word}, {call}.")["id"],
        "name": "default",  # of a model
        "project_id": project,
        "share_id": program.call("POST", f"conversations/{chat}/shares")["id"],
    }


def panel_rows(console, name, engine):
    rows = console.run(_PANEL_ROWS.format(name=name, url=engine.url, new=str(uuid4())))
    return rows | {"content_type_id": rows["contenttypes/contenttype"], "object_id": 1}
