"""Sending, stopping, continuing and branching."""

import re

from playwright.sync_api import expect

from tests.support.scripted_engine import Fail, Gate, Queued, Reply, wait_until


def test_stop_keeps_the_text_and_continue_finishes_it(tab, engine):
    gate = Gate()
    engine.script(Reply("One two ", gate, "three."))
    tab.send("Count")
    expect(tab.answers).to_have_text("One two")
    tab.click("Stop")
    expect(tab.reply).to_contain_text("Stopped")
    wait_until(lambda: engine.disconnects)
    gate.open()
    tab.click("Continue")
    expect(tab.answers).to_have_text("One two three.")


def test_a_waiting_person_sees_why_and_can_stop(tab, engine):
    in_queue, reading = Gate(), Gate()
    engine.script(Reply(Queued(3), in_queue, Queued(0, 1), reading, "Late."))
    engine.not_ready = "Loading the model."
    tab.send("Anyone there?")
    expect(tab.reply).to_contain_text("Loading the model")
    engine.not_ready = None
    expect(tab.reply).to_contain_text("Number 3 in the queue")
    in_queue.open()
    expect(tab.reply).to_contain_text("Reading the conversation")
    tab.page.reload()
    expect(tab.reply).to_contain_text("Reading the conversation")
    tab.page.keyboard.press("Escape")
    tab.wait_for_reply("stopped")
    wait_until(lambda: engine.disconnects)


def test_a_failed_reply_keeps_its_text_and_retry_goes_on(tab, engine):
    engine.script(Reply("Half ", Fail()), *[Reply(Fail())] * 10)
    tab.send("Try")
    tab.wait_for_reply("failed")
    expect(tab.answers).to_have_text("Half")
    expect(tab.reply.get_by_role("alert")).to_be_visible()
    engine.reset()
    engine.script("Half and the rest.")
    tab.click("Retry")
    expect(tab.answers).to_have_text("Half and the rest.")


def test_an_edit_keeps_both_branches_whole_across_a_reload(tab, engine):
    engine.script("A1", "A2", "A3", "A4", "B2")
    for number in "1234":
        tab.ask(f"Q{number}")
    tab.edit(1, "Other")
    expect(tab.answers).to_have_text(["A1", "B2"])
    tab.page.reload()
    tab.click("Previous version")
    expect(tab.questions).to_have_text(["Q1", "Q2", "Q3", "Q4"])
    expect(tab.answers).to_have_text(["A1", "A2", "A3", "A4"])
    expect(tab.button("Previous version")).to_be_focused()
    tab.click("Next version")
    expect(tab.answers).to_have_text(["A1", "B2"])


def test_regenerate_adds_a_version_and_the_first_message_can_be_edited(tab, engine):
    engine.script("First.", "Second.", "Third.")
    tab.ask("Hello")
    tab.click("Regenerate")
    expect(tab.answers).to_have_text(["Second."])
    expect(tab.reply).to_contain_text("2/2")
    tab.click("Previous version")
    expect(tab.answers).to_have_text(["First."])
    tab.composer.press("ArrowUp")
    tab.page.keyboard.type(" again\n")
    expect(tab.questions).to_have_text(["Hello again"])
    expect(tab.answers).to_have_text(["Third."])


def test_queued_messages_wait_their_turn_and_can_be_taken_back(tab, engine):
    gate = Gate()
    engine.script(Reply("Slow ", gate, "reply."), "Next reply.")
    tab.send("First")
    expect(tab.answers).to_have_text("Slow")
    tab.send("Second")
    tab.send("Third")
    expect(tab.button("Take back")).to_have_count(2)
    tab.click("Take back")
    expect(tab.composer).to_have_value("Third")
    gate.open()
    expect(tab.answers).to_have_text(["Slow reply.", "Next reply."])
    expect(tab.questions).to_have_text(["First", "Second"])


def test_feedback_and_details_belong_to_their_reply(tab, engine, person):
    engine.script(Reply("Four words are here.", cached_tokens=2))
    tab.ask("Say four words")
    tab.click("Bad reply")
    tab.fill("What went wrong?", "Too short")
    tab.submit("Add comment")
    expect(tab.button("Bad reply")).to_have_attribute("aria-pressed", "true")
    stored = person.message(tab.reply.get_attribute("id"))
    assert stored["feedback"] == {"rating": "down", "comment": "Too short"}

    tab.click("Details")
    expect(tab.dialog).to_contain_text("Cached tokens2Reply tokens4")
    expect(tab.dialog).to_contain_text(re.compile(r"of 2,048 tokens.*Time per stage.*writing"))


def test_deleting_a_chat_mid_reply_ends_the_engines_work(tab, engine):
    engine.script(Reply("Going ", Gate()))
    tab.send("Start")
    expect(tab.answers).to_have_text("Going")
    tab.choose("Chat options", "Delete")
    tab.submit("Delete")
    expect(tab.text("Your chats will appear here.")).to_be_visible()
    expect(tab.page).to_have_url(tab.url)
    wait_until(lambda: engine.disconnects)


def test_a_temporary_chat_branches_and_queues_but_leaves_nothing_stored(tab, engine, app, person):
    gate = Gate()
    engine.script(Reply("Quokka ", gate, "one."), "Quokka two.", "Quokka three.")
    tab.click("Temporary chat")
    tab.send("Wombat one")
    tab.send("Wombat two")
    expect(tab.text("Queued")).to_be_visible()
    gate.open()
    expect(tab.answers).to_have_text(["Quokka one.", "Quokka two."])
    assert engine.turns[-1]["messages"][-2]["content"] == "Quokka one."
    tab.edit(1, "Wombat three")
    expect(tab.answers).to_have_text(["Quokka one.", "Quokka three."])
    tab.click("Previous version")
    expect(tab.answers).to_have_text(["Quokka one.", "Quokka two."])

    tab.composer.fill("Wombat draft")
    assert "Wombat" not in tab.page.evaluate("JSON.stringify([localStorage, sessionStorage])")
    assert person.call("GET", "conversations")["items"] == []
    assert app.files_with("Wombat") == app.files_with("Quokka") == []
