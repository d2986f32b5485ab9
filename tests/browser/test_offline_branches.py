"""A message that waits for the network goes where it was typed, or back to its author."""

import pytest
from playwright.sync_api import expect

from tests.support.scripted_engine import Gate, Reply

HELLO = "Hello from the scripted engine."


@pytest.fixture
def offline(relay, visit, person):
    """A chat with one exchange, and two follow-ups that have not left the browser."""
    tab = visit(relay.url, person).open()
    tab.ask("First")
    assert tab.chat_id
    relay.cut()
    for text in ("Second", "Third"):
        tab.send(text)
    expect(tab.text("Sending…")).to_have_count(2)
    return tab


@pytest.mark.parametrize("elsewhere", ["edit", "regenerate"])
def test_follow_ups_stay_under_the_reply_where_they_were_typed(offline, relay, person, elsewhere):
    chat, reply = offline.chat_id, offline.reply.get_attribute("id")
    if elsewhere == "edit":
        person.ask(chat, "Edited", parent_id=None)
    else:
        person.finished(person.call("POST", f"messages/{reply}/regenerate")["id"])
    relay.mend()
    if elsewhere == "regenerate":
        offline.page.reload()
    expect(offline.answers).to_have_text([HELLO] * 3)
    expect(offline.questions).to_have_text(["First", "Second", "Third"])
    assert person.call("GET", f"conversations/{chat}")["messages"][2]["parent_id"] == reply


def test_follow_ups_to_a_chat_deleted_meanwhile_come_back_in_order(offline, relay, person):
    offline.composer.fill("Unsent")
    person.call("DELETE", f"conversations/{offline.chat_id}")
    relay.mend()
    expect(offline.composer).to_have_value("Second\n\nThird\n\nUnsent")
    expect(offline.page.get_by_role("alert")).to_contain_text("That chat was deleted")
    offline.composer.press("Enter")
    expect(offline.answers).to_have_text([HELLO])


def test_the_first_of_two_queued_messages_is_taken_back_beside_a_draft(tab, engine, person):
    gate = Gate()
    engine.script(Reply("Slow ", gate, "reply."), "Next reply.")
    for text in ("First", "Second", "Third"):
        tab.send(text)
    expect(tab.button("Take back")).to_have_count(2)
    tab.composer.fill("Typed since")
    tab.button("Take back").first.dblclick(delay=80)
    expect(tab.composer).to_have_value("Second\n\nTyped since")
    gate.open()
    expect(tab.answers).to_have_text(["Slow reply.", "Next reply."])
    assert person.thread(tab.chat_id) == ["First", "Slow reply.", "Third", "Next reply."]
    assert "Second" not in str(engine.turns[-1]["messages"])


def test_a_double_click_acts_once(tab, engine, person):
    gate = Gate()
    engine.script(Reply("One ", gate, "reply."))
    tab.composer.fill("First")
    tab.button("Send").dblclick(delay=150)  # Stop takes its place
    gate.wait_reached()
    gate.open()
    tab.wait_for_reply()

    tab.button("Regenerate").dblclick()
    expect(tab.reply).to_contain_text("2/2")
    tab.wait_for_reply()
    tab.button("Regenerate").evaluate("button => { button.click(); button.click(); }")
    expect(tab.reply).to_contain_text("3/3")

    tab.button("New project").dblclick(delay=80)
    tab.fill("Name", "Trip")
    tab.button("Create project").dblclick()
    expect(tab.page.get_by_role("heading", name="Trip")).to_be_visible()
    expect(tab.page.locator("dialog")).to_have_count(0)
    assert len(person.call("GET", "projects")["items"]) == 1
    chat = person.call("GET", "conversations")["items"][0]["id"]
    assert len(person.call("GET", f"conversations/{chat}")["messages"][1]["sibling_ids"]) == 3
