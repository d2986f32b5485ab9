import io
import json
import zipfile
from uuid import uuid4

from tests.chatapp.knowledge import library
from tests.chatapp.stacks import on_both
from tests.chatapp.transfer.exports import as_bytes, chatgpt, zipped
from tests.support.scripted_engine import wait_until


def upload(person, content):
    response = person.post("api/imports", files={"file": ("export.zip", content)})
    assert response.status_code == 202

    def ended():
        report = person.call("GET", f"imports/{response.json()['id']}")
        return report["status"] in ("complete", "failed") and report

    return wait_until(ended, "the import to end", pause=0.05)


@on_both
def test_an_upload_is_imported_and_can_be_downloaded_by_its_owner_alone(app, eve):
    person = app.api("importer")
    photo = bytes(range(256)) * 12_000  # so that the upload is a file and not held in memory
    files = {"conversations.json": [chatgpt(title="Grüße")], "photo.jpg": photo}
    report = upload(person, zipped(files, zipfile.ZIP_STORED))

    assert (report["imported"], report["messages"], report["progress"]) == (1, 2, 1)
    assert person.call("GET", "imports")["items"] == [report]
    (listed,) = person.call("GET", "conversations")["items"]
    assert person.thread(listed["id"]) == ["Größe of the café?", "About 40 m²."]
    wait_until(lambda: not list(app.data.glob("users/*/imports/*")), "the upload to be removed")

    path = f"api/conversations/{listed['id']}/export"
    markdown = person.get(path, params={"format": "markdown"})
    assert markdown.text.startswith("# Grüße\n\n## You\n\nGröße")
    assert markdown.headers["content-disposition"].endswith("2023-11-14-Gr%C3%BC%C3%9Fe.md")
    packed = person.get("api/export?format=markdown").content
    archive = zipfile.ZipFile(io.BytesIO(packed))
    chat, data = archive.namelist()
    assert (archive.read(chat), data) == (markdown.content, "hearth-export.json")
    assert upload(person, packed)["skipped"] == 1
    assert upload(person, person.get("api/export").content)["skipped"] == 1
    assert person.get(path).json()["conversations"][0]["title"] == "Grüße"
    assert eve.get(path).status_code == eve.get(f"api/imports/{report['id']}").status_code == 404
    assert "Grüße" not in eve.get("api/export").text


@on_both
def test_a_file_moves_to_another_account_with_its_chat_and_is_read_there(console, scripted):
    first, second = console.member(), console.member()
    chat, file = first.new_chat(), library.upload(first, "pump.txt", library.WARRANTY)
    exchange = (library.QUESTION, library.ANSWER)
    library.answered(first, scripted, chat, *exchange, file_ids=[file])

    report = upload(second, first.get("api/export").content)
    assert (report["files"], report["left_out"], report["whole"]) == (1, {}, True)
    (copy,) = second.call("GET", "conversations")["items"]
    question, reply = second.call("GET", f"conversations/{copy['id']}")["messages"]
    moved = question["files"][0]["id"]
    assert reply["citations"][0]["file_id"] == moved != file
    assert second.get(f"api/files/{moved}/content").text == library.WARRANTY
    _, prompt = library.answered(second, scripted, copy["id"], *exchange)
    assert library.WARRANTY in prompt[-1]["content"]


def test_a_damaged_or_missing_upload_names_its_cause(ada):
    assert "cut short" in upload(ada, as_bytes([chatgpt()])[:-9])["error"]
    assert "file" in ada.post("api/imports").json()["message"]


def test_the_commands_move_a_person_to_another_account(app, tmp_path):
    first, second = f"a{uuid4().hex}", f"b{uuid4().hex}"
    file = tmp_path / "export.json"
    file.write_bytes(as_bytes([chatgpt("a"), chatgpt("b", mapping=1)]))

    printed = app.hearth("import", first, file).stdout
    assert printed == "Imported 1 conversation and 2 messages.\nLeft out, as damaged: 1.\n"
    document = app.hearth("export", first).stdout
    assert json.loads(document)["version"] == 1

    file.write_text(document[:-20])
    refusal = app.hearth("import", second, file, check=False)
    assert (refusal.returncode, "cut short" in refusal.stderr) == (1, True)
    file.write_text(document, "utf-16")  # as PowerShell's > would
    result = app.hearth("import", second, file)
    assert "Created the user" in result.stderr
    assert result.stdout == "Imported 1 conversation and 2 messages.\n"
