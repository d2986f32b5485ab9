import pytest

from chatapp.accounts import people
from chatapp.base.errors import ConflictError
from chatapp.deletion import accounts
from tests.chatapp.stacks import on_both
from tests.support.app import PASSWORD
from tests.support.scripted_engine import Gate, Reply, wait_until


@on_both
def test_deleting_an_account_leaves_no_word_of_it(app, scripted, ada, chat):
    kept = ada.ask(chat, "Someone else's message")
    leaver = app.create_person("quokkaleaver")
    leaver.call("PATCH", "preferences", instructions="quokka instructions")
    project = leaver.call("POST", "projects", name="quokka project")
    theirs = leaver.new_chat(project_id=project["id"])
    scripted.script("quokka reply", Reply("quokka unfinished ", Gate()))
    reply = leaver.ask(theirs, "quokka message")
    leaver.call("PUT", f"messages/{reply['id']}/feedback", rating="up", comment="quokka comment")
    leaver.call("POST", "memories", text="quokka memory")
    share = leaver.call("POST", f"conversations/{theirs}/shares")
    leaver.message_when(leaver.say(theirs, "quokka again"), lambda message: message["content"])
    files = app.data / "users" / str(leaver.call("GET", "session")["user"]["id"])
    files.mkdir(parents=True)
    (files / "upload").write_text("quokka upload")

    assert leaver.post("api/account/delete", json={"password": "wrong"}).status_code == 400
    assert app.files_with("quokka")
    leaver.call("POST", "account/delete", password=PASSWORD)

    wait_until(lambda: not app.files_with("quokka"), "every trace to go", pause=0.1)
    wait_until(lambda: scripted.disconnects, "the engine's work to end")
    assert leaver.get("api/conversations").status_code == 401
    assert ada.get(f"api/shared/{share['id']}").status_code == 404
    assert ada.message(kept["id"]) == kept


@pytest.mark.django_db
def test_the_last_admin_cannot_leave_others_behind():
    admin, other = people.ensure("root", admin=True), people.ensure("ada")
    people.set_password(admin, PASSWORD)
    with pytest.raises(ConflictError, match="only admin"):
        accounts.delete_account(admin, PASSWORD)
    accounts.delete_account(other, "")
    accounts.delete_account(admin, PASSWORD)
    assert people.needs_setup()
