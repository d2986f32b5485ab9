"""A chat that was shown a file's earlier reading, in a running app."""

import pytest

from tests.chatapp.knowledge.library import ANSWER, QUESTION, WARRANTY, answered, new_base, upload
from tests.chatapp.stacks import on_both
from tests.support.scripted_engine import Reply

FALSE = "The sum of all warranties is 1410."


def misread(console, file):
    console.run(f"""
        from django.db.models import F, Value
        from django.db.models.functions import Concat
        rows = Passage.objects.filter(file={file!r})
        rows.update(text=Concat(F("text"), Value({" " + FALSE!r})), digest=1)
    """)


def read_again(console, file):
    assert console.run(f"""
        from asgiref.sync import async_to_sync
        from chatapp.knowledge import outdated
        File.objects.filter(pk={file!r}).update(reader_version=0)
        async_to_sync(outdated.refresh)([{file!r}]) and File.objects.get(pk={file!r}).revision == 1
    """)


@on_both
@pytest.mark.parametrize("is_attached", [True, False])
def test_a_follow_up_gets_the_new_text_and_the_old_citation_stays(
    ada, chat, scripted, console, is_attached
):
    base = None if is_attached else new_base(ada)
    file = upload(ada, "pump.txt", WARRANTY, base)
    misread(console, file)
    given = {"file_ids": [file]} if is_attached else {"vector_store_ids": [base]}
    first, prompt = answered(ada, scripted, chat, QUESTION, ANSWER, **given)
    assert FALSE in str(prompt)
    (citation,) = first["citations"]

    read_again(console, file)
    _, prompt = answered(ada, scripted, chat, f"Again: {QUESTION}", ANSWER)
    assert (WARRANTY in str(prompt), FALSE in str(prompt)) == (True, False)
    assert ada.message(first["id"])["citations"] == [citation]
    assert ada.get(f"api/files/{citation['file_id']}/content").text == WARRANTY

    ada.call("DELETE", f"files/{file}")
    assert ada.message(first["id"])["citations"] == []


def test_another_reply_to_an_old_message_has_its_file_read_again_first(
    ada, chat, scripted, console
):
    misread(console, file := upload(ada, "pump.txt", WARRANTY))
    first, _ = answered(ada, scripted, chat, QUESTION, ANSWER, file_ids=[file])
    console.run(f"File.objects.filter(pk={file!r}).update(reader_version=0)")
    scripted.script(Reply(ANSWER))
    ada.finished(ada.call("POST", f"messages/{first['id']}/regenerate")["id"])
    prompt = str(scripted.turns[-1]["messages"])
    assert (WARRANTY in prompt, FALSE in prompt) == (True, False)
