"""Storing files, sharing them, and keeping the index true."""

import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

import openai
import psutil
import pytest
from huggingface_hub import hf_hub_download

from retrieval.embedder import ENGLISH_MODEL
from tests.chatapp.knowledge.library import (
    QUESTION,
    WARRANTY,
    found,
    handbook,
    new_base,
    send,
    settled,
    upload,
)
from tests.support.app import App, ChatEngine
from tests.support.engines import official_client
from tests.support.scripted_engine import wait_until


def test_a_strangers_file_or_knowledge_base_does_not_exist(ada, eve):
    base = new_base(ada)
    file = upload(ada, "pump.txt", WARRANTY, base)
    chat, own = f"api/conversations/{eve.new_chat()}", new_base(eve)
    theirs = f"api/knowledge-bases/{base}"
    for response in (
        eve.get(f"api/files/{file}"),
        eve.get(f"api/files/{file}/content"),
        eve.delete(f"api/files/{file}"),
        eve.post(f"api/files/{file}/retry"),
        eve.get(theirs),
        eve.patch(theirs, json={"name": "Mine"}),
        eve.delete(theirs),
        eve.get(f"{theirs}/files"),
        send(eve, "x.txt", "x", base),
        eve.post(f"{theirs}/search", json={"query": "pump"}),
        eve.delete(f"api/knowledge-bases/{own}/files/{file}"),
        eve.put(f"{chat}/knowledge-bases", json={"ids": [base]}),
        eve.post(f"{chat}/messages", json={"content": "x", "file_ids": [file]}),
        eve.post(f"{chat}/messages", json={"content": "x", "vector_store_ids": [base]}),
    ):
        assert response.status_code == 404, response.request
    assert eve.get(chat).json()["messages"] == []
    assert found(eve, own, QUESTION) == []


def test_a_group_reads_and_cannot_change(console):
    owner, reader = console.member(), console.member()
    group = console.run(f"Group.objects.get(name={reader.name!r}).pk")
    outside = owner.post("api/knowledge-bases", json={"name": "x", "group_ids": [group]})
    assert outside.status_code == 404
    console.run(f"User.objects.get(username={owner.name!r}).groups.add({group})")
    base = new_base(owner, group_ids=[group])
    file = upload(owner, "pump.txt", WARRANTY, base)
    assert found(reader, base, QUESTION) == [WARRANTY]
    assert reader.get(f"api/files/{file}/content").text == WARRANTY
    assert reader.delete(f"api/files/{file}").status_code == 403
    assert send(reader, "x.txt", "x", base).status_code == 403

    reader.ask(reader.new_chat(), QUESTION, file_ids=[file])

    owner.call("PATCH", f"knowledge-bases/{base}", group_ids=[])
    assert reader.get(f"api/files/{file}/content").status_code == 404
    assert reader.call("GET", "knowledge-bases")["items"] == []
    owner.call("DELETE", f"knowledge-bases/{base}/files/{file}")
    assert owner.get(f"api/files/{file}").status_code == 404  # the reader's chat does not hold it


def test_a_new_version_replaces_the_old_unless_it_is_unreadable(ada):
    base = new_base(ada)
    old = upload(ada, "pump.txt", WARRANTY, base)
    assert upload(ada, "pump.txt", WARRANTY, base) == old
    sent = send(ada, "pump.txt", b"%PDF-1.7 and no more", base, if_exists="replace")
    broken = settled(ada, sent.json()["id"])
    assert broken["status"] == "failed"
    assert found(ada, base, QUESTION) == [WARRANTY]
    refused = ada.post(
        f"api/conversations/{ada.new_chat()}/messages",
        json={"content": "x", "file_ids": [broken["id"]]},
    )
    assert broken["error"] in refused.json()["message"]

    new = upload(ada, "pump.txt", WARRANTY.replace("37", "48"), base, if_exists="replace")
    assert found(ada, base, QUESTION) == [WARRANTY.replace("37", "48")]
    assert [f["id"] for f in ada.call("GET", f"knowledge-bases/{base}/files")["items"]] == [new]
    assert ada.get(f"api/files/{old}").status_code == 404


@pytest.mark.parametrize(
    "content", ["<html><script>alert(1)</script>Hi</html>", "<svg onload='alert(1)'>Hi</svg>"]
)
def test_an_upload_is_never_served_as_a_page(ada, content):
    file = send(ada, "page.html", content).json()["id"]
    headers = ada.get(f"api/files/{file}/content").headers
    assert headers["content-type"].startswith("text/plain")
    assert headers["x-content-type-options"] == "nosniff"
    assert "sandbox" in headers["content-security-policy"]


def test_an_original_is_called_utf8_only_if_it_is(ada):
    for encoding, label in ("utf-8", "; charset=utf-8"), ("cp1252", ""):
        content = "Größe;Preis\nklein;3\n".encode(encoding)
        original = ada.get(f"api/files/{send(ada, 'a.csv', content).json()['id']}/content")
        assert original.headers["content-type"] == f"text/plain{label}"
        assert original.content == content


def test_limits_are_stated_and_an_account_takes_its_files_along(console, app):
    person = console.member(storage_mb=1)
    assert "empty" in send(person, "a.txt", "").json()["message"]
    assert send(person, "a.txt", "word " * 300_000).json()["code"] == "storage_full"
    file = upload(person, "a.txt", WARRANTY, new_base(person))
    console.run(
        "from chatapp.deletion import accounts\n"
        f"accounts.remove(User.objects.get(username={person.name!r}))"
    )
    assert console.run(f"Passage.objects.filter(file={file!r}).count()") == 0
    assert not list(app.data.rglob(file))
    wait_until(lambda: not console.run("Removal.objects.count()"), pause=0.2)


def test_the_official_client_keeps_and_searches_files(app, console):
    with official_client(app.origin, console.member().key) as client:
        store = client.vector_stores.create(name="Manuals", metadata={"team": "pumps"})
        file = client.files.create(file=("pump.txt", WARRANTY.encode()), purpose="assistants")
        entries = client.vector_stores.files
        added = entries.create_and_poll(
            file.id, vector_store_id=store.id, attributes={"year": 2024}
        )
        assert added.status == "completed"
        others = [("lunch.txt", b"Lunch is at noon."), ("bad.pdf", b"%PDF-1.7")]
        batch = client.vector_stores.file_batches.upload_and_poll(store.id, files=others)
        assert (batch.file_counts.completed, batch.file_counts.failed) == (1, 1)
        assert client.vector_stores.update(store.id, name="Pumps").file_counts.total == 3
        assert len({entry.id for entry in entries.list(store.id, limit=1)}) == 3
        assert [each.name for each in client.vector_stores.list()] == ["Pumps"]
        assert client.files.content(file.id).text == WARRANTY
        assert [part.text for part in entries.content(file.id, vector_store_id=store.id)] == [
            WARRANTY
        ]

        def search(**options):
            return [hit.filename for hit in client.vector_stores.search(store.id, **options)]

        assert search(query=QUESTION) == ["pump.txt", "lunch.txt"]
        assert search(query="lunch", filters={"type": "gt", "key": "year", "value": 2020}) == [
            "pump.txt"
        ]
        assert client.files.delete(file.id).deleted
        assert search(query="Zorblax") == ["lunch.txt"]
        with pytest.raises(openai.NotFoundError):
            client.files.retrieve(file.id)
        with pytest.raises(openai.BadRequestError, match="max_num_results"):
            search(query="x", max_num_results=0)
        assert client.vector_stores.delete(store.id).deleted
        assert len(client.files.list().data) == 2


def test_a_folder_is_kept_in_step_while_the_app_runs(app, console, tmp_path):
    person = console.member()
    (tmp_path / "pumps").mkdir()
    for name, text in {"pumps/z.txt": WARRANTY, "old.txt": "Faxes", ".env": "KEY=1"}.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "empty.txt").touch()
    first = app.hearth("sync", person.name, "Manuals", tmp_path)
    assert "2 added, 0 updated, 0 unchanged, 0 removed, 1 unreadable" in first.stdout
    assert "empty.txt: This file is empty." in first.stderr

    (tmp_path / "old.txt").unlink()
    second = app.hearth("sync", person.name, "Manuals", tmp_path)
    assert "0 added, 0 updated, 1 unchanged, 1 removed" in second.stdout
    app.hearth("reindex")
    (base,) = person.call("GET", "knowledge-bases")["items"]
    assert found(person, base["id"], "Faxes") == [WARRANTY]


def test_a_second_web_process_is_refused_the_embedded_index_and_harms_nothing(console):
    """The console serves the request, with its wait for the first to let go cut short."""
    person = console.member()
    upload(person, "pump.txt", WARRANTY, base := new_base(person))
    assert found(person, base, QUESTION) == [WARRANTY]
    status, body = console.run(f"""
        from unittest import mock
        from django.test import Client
        from chatapp.knowledge import indexing
        acquire = indexing._owning.acquire
        client = Client(headers={{"Authorization": "Bearer {person.key}", "Host": "127.0.0.1"}})
        with mock.patch.object(indexing._owning, "acquire", lambda timeout: acquire(timeout=0)):
            response = client.post(
                "/api/knowledge-bases/{base}/search", {{"query": "pump"}}, "application/json"
            )
        response.status_code, response.text
    """)
    assert status == 503
    assert "Several web processes need a Qdrant server: set HEARTH_QDRANT_URL" in body
    assert found(person, base, QUESTION) == [WARRANTY]


def test_reading_survives_a_crash_and_the_index_its_loss(tmp_path):
    with ChatEngine() as engine, App(tmp_path, engine_url=engine.url) as app:
        ada, console = app.api("ada"), app.console
        base = new_base(ada)
        upload(ada, "lunch.txt", "Lunch is at noon.", base)
        assert found(ada, base, "lunch") == ["Lunch is at noon."]
        file = send(ada, "big.md", handbook("First.", WARRANTY, sections=150), base).json()["id"]
        embedded = f"Passage.objects.filter(file={file!r}, vector__isnull=False).count()"
        web = app.child("web")
        wait_until(lambda: console.run(embedded))
        web.suspend()
        assert console.run(embedded) < 150
        shutil.rmtree(app.data / "vectors")
        web.kill()

        wait_until(lambda: console.run(embedded) == 150, timeout=180, pause=0.2)
        assert settled(ada, file)["status"] == "ready"
        assert console.run(f"Passage.objects.filter(file={file!r}).count()") == 150
        assert found(ada, base, "When is lunch?")[0] == "Lunch is at noon."
        assert sum(WARRANTY in text for text in found(ada, base, QUESTION)) == 1


def test_a_reader_that_is_told_to_stop_does_not_fail_its_file(app, ada):
    """A service manager's signal reaches every process of the service at once."""
    web = psutil.Process(app.child("web").pid)
    file = send(ada, "stopped.txt", "Lunch is at noon. " + " " * 20_000_000).json()["id"]

    def stop_reader():
        for child in web.children():
            with suppress(psutil.NoSuchProcess):
                if "retrieval.reading.child" in child.cmdline():
                    child.terminate()
                    return True
        return False

    wait_until(stop_reader, timeout=180, pause=0.01)
    assert settled(ada, file)["status"] == "ready"


def test_another_embedder_embeds_every_file_again(tmp_path):
    """Also with no app running, so that the commands have the index themselves."""
    (folder := tmp_path / "manuals").mkdir()
    (folder / "pump.txt").write_text(WARRANTY)
    app = App(tmp_path).prepare()
    app.hearth("apikey", "ada")
    app.hearth("sync", "ada", "Manuals", folder)
    (first,) = (app.data / "vectors").iterdir()

    app.environment["HEARTH_EMBEDDER"] = str(folder)  # which is no model
    assert "cannot be indexed" in app.hearth("reindex", check=False).stderr
    with closing(sqlite3.connect(app.data / "hearth.sqlite3")) as database:
        kept = "SELECT status, text FROM knowledge_file, knowledge_passage"
        assert database.execute(kept).fetchall() == [("ready", WARRANTY)]

    copy = Path(hf_hub_download(ENGLISH_MODEL, "modules.json", local_files_only=True)).parent
    app.environment["HEARTH_EMBEDDER"] = str(copy)
    assert "hearth reindex" in app.hearth("sync", "ada", "Manuals", folder, check=False).stderr
    assert "1 passages of 1 files" in app.hearth("reindex").stdout
    assert not first.exists()
    with closing(sqlite3.connect(app.data / "hearth.sqlite3")) as database:
        assert database.execute("SELECT embedder FROM knowledge_file").fetchall() == [(str(copy),)]
