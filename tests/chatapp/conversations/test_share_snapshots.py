"""What a link shows, whatever becomes of its chat."""

import pytest
from django.core.files.base import ContentFile
from django.test import Client

from chatapp.accounts import people
from chatapp.conversations import changes
from chatapp.conversations.models import Message
from chatapp.deletion import accounts, conversations
from chatapp.knowledge import files
from chatapp.policies.models import Policy, Unchecked

pytestmark = pytest.mark.django_db


class Chat:
    def __init__(self):
        self.owner = people.ensure("ada")
        self.row = self.owner.conversations.create(title="Pumps", title_is_final=True)
        self.ada, self.eve = Client(), Client()
        self.ada.force_login(self.owner)
        self.eve.force_login(people.ensure("eve"))
        self.question, self.reply = self.say("How do pumps work?", "They push")

    def say(self, *texts, after=None):
        said = []
        for role, text in zip(("user", "assistant"), texts, strict=True):
            depth = after.depth + 1 if after else 0
            after = self.row.messages.create(parent=after, depth=depth, role=role, content=text)
            said.append(after)
        self.row.leaf = after
        self.row.save(update_fields=["leaf"])
        return said

    def attach(self, message, name, media_type):
        file = self.owner.files.create(name=name, size=6, media_type=media_type, status="ready")
        file.content.save(f"users/{self.owner.pk}/files/{file.pk}", ContentFile(b"pixels"))
        files.attach(message, [file])
        return file.pk

    def preview(self):
        return self.ada.get(f"/api/conversations/{self.row.id}/shares/preview").json()

    def post(self, **body):
        return self.ada.post(f"/api/conversations/{self.row.id}/shares", body, "application/json")

    def share(self, **body):
        return f"/api/shared/{self.post(**body).json()['id']}"

    def read(self, link):
        shared = self.eve.get(link).json()
        return [shared["title"], *(message["content"] for message in shared["messages"])]


def change(message, **values):
    Message.objects.filter(id=message.id).update(**values)


@pytest.fixture
def chat():
    return Chat()


def test_a_rename_a_longer_reply_and_an_edit_change_nothing(chat):
    link = chat.share()
    before = chat.eve.get(link).json()
    changes.update(chat.owner, chat.row.id, None, title="My secret plan")
    change(chat.reply, content="They push water uphill.")
    chat.attach(chat.reply, "later.png", "image/png")
    chat.say("Something else", "Yes")
    assert chat.eve.get(link).json() == before
    assert chat.read(link) == ["Pumps", "How do pumps work?", "They push"]
    assert chat.ada.get("/api/shares").json()["items"][0]["title"] == "Pumps"


def test_a_title_made_from_a_message_that_was_edited_away_is_not_shared(chat):
    chat.say("A harmless question", "Yes")
    assert chat.read(chat.share()) == ["A harmless question", "A harmless question", "Yes"]
    changes.update(chat.owner, chat.row.id, None, title="My own title")
    assert chat.preview()["title"] == "My own title"


def test_what_is_stored_is_what_was_previewed_and_only_once(chat):
    token = chat.preview()["token"]
    change(chat.reply, content="They push water uphill.")
    chat.say("Afterwards", "Yes", after=chat.reply)
    link = chat.share(token=token, title="For Eve")
    assert chat.read(link) == ["For Eve", "How do pumps work?", "They push"]
    assert chat.share(token=token, title="For Eve") == link != chat.share(title="For Eve")

    chat.row = chat.owner.conversations.create()
    assert chat.post(token=token).status_code == 409


def test_a_message_that_awaited_its_check_does_not_appear_later(chat):
    waiting, _ = chat.say("Unchecked", "", after=chat.reply)
    Unchecked.objects.create(message=waiting, conversation=chat.row)
    link = chat.share()
    Unchecked.objects.all().delete()
    assert chat.read(link) == ["Pumps", "How do pumps work?", "They push"]


@pytest.mark.parametrize(
    "verdict", [{"status": "blocked", "content": ""}, {"content": "They [removed] and more"}]
)
def test_a_reply_that_is_withdrawn_or_redacted_leaves_with_its_chart(chat, verdict):
    chart = chat.attach(chat.reply, "chart.png", "image/png")
    link = chat.share()
    change(chat.reply, **verdict)
    assert chat.read(link) == ["Pumps", "How do pumps work?"]
    assert chat.eve.get(link).json()["withdrawn"] == 1
    assert chat.eve.get(f"{link}/charts/{chart}").status_code == 404


def test_a_blocked_first_message_takes_the_title_along(chat):
    link = chat.share()
    change(chat.question, status="blocked")
    assert chat.read(link) == ["Shared chat", "They push"]


def test_charts_are_shown_and_other_files_only_counted(chat):
    photo = chat.attach(chat.question, "passport.png", "image/png")
    table = chat.attach(chat.reply, "salaries.csv", "text/plain")
    chart = chat.attach(chat.reply, "salaries.png", "image/png")
    link = chat.share()

    def shown():
        return [(m["charts"], m["files_left_out"]) for m in chat.eve.get(link).json()["messages"]]

    assert shown() == [([], 1), ([{"id": chart}], 1)]
    assert "salaries" not in chat.eve.get(link).text
    statuses = [chat.eve.get(f"{link}/charts/{key}").status_code for key in (photo, table, chart)]
    assert statuses == [404, 404, 200]
    assert Client().get(f"{link}/charts/{chart}").status_code == 401

    files.delete(chat.owner, chart)
    assert shown() == [([], 1), ([], 2)]


@pytest.mark.parametrize(
    "close",
    [
        lambda chat, link: chat.ada.delete(link.replace("shared", "shares")),
        lambda chat, _: conversations.delete_conversation(chat.owner, chat.row.id),
        lambda chat, _: accounts.remove(chat.owner),
        lambda *_: Policy.objects.update(sharing=False),
    ],
    ids=["revoked", "chat deleted", "account deleted", "policy"],
)
def test_a_link_closes_with_its_charts(chat, close):
    chart = chat.attach(chat.reply, "chart.png", "image/png")
    link = chat.share()
    close(chat, link)
    for path in link, f"{link}/charts/{chart}":
        assert chat.eve.get(path).status_code == 404
