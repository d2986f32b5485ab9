"""What was typed ends up with its owner, and nowhere else."""

import pytest
from playwright.sync_api import expect

from tests.browser.chromium import sign_in_as

TYPE_UNSEEN = """(field, text) => {
  field.style.display = text ? "none" : "";
  Object.getOwnPropertyDescriptor(HTMLTextAreaElement.prototype, "value").set.call(field, text);
  field.dispatchEvent(new Event("input", { bubbles: true }));
}"""


def send_unseen(tab, text):
    """Hides the message box until it is emptied, since laying out a megabyte takes seconds."""
    composer = tab.page.locator("#composer")
    composer.evaluate(TYPE_UNSEEN, text)
    composer.evaluate("field => field.form.requestSubmit()")
    return composer


@pytest.mark.parametrize("paste", ["word " * 3000, "word " * 200_001], ids=["tokens", "characters"])
def test_a_paste_too_long_for_a_temporary_chat_returns_to_the_composer(app, visit, person, paste):
    tab = visit(app.url, person).open("temporary")
    tab.ask("Before")
    composer = send_unseen(tab, paste)
    expect(tab.page.get_by_role("alert")).to_be_visible()
    assert composer.input_value() == paste
    composer.evaluate(TYPE_UNSEEN, "")
    tab.ask("After")
    expect(tab.questions).to_have_text(["Before", "After"])


def test_a_temporary_chat_too_large_for_the_socket_is_refused_with_the_limit(app, visit, person):
    tab = visit(app.url, person).open("temporary")
    tab.ask("Before")
    composer = send_unseen(tab, "\x01" * 1_400_000)  # Each is six bytes in JSON.
    expect(tab.page.locator("body")).to_contain_text("can hold 8 MB")
    assert composer.evaluate("field => field.value.length") == 1_400_000
    expect(tab.questions).to_have_text(["Before"])


def test_deleting_a_chat_deletes_its_draft(tab, person):
    tab.ask("Hello")
    tab.composer.fill("A private draft")
    assert "private" in tab.page.evaluate("JSON.stringify(localStorage)")
    person.call("DELETE", f"conversations/{tab.chat_id}")
    expect(tab.questions).to_have_count(0)
    assert "private" not in tab.page.evaluate("JSON.stringify(localStorage)")


def test_a_stale_tab_sends_nothing_as_whoever_signed_in_since(tab, name, new_person):
    tab.ask("Hello")
    tab.new_chat()
    tab.composer.fill("Meant for my own account")
    other = new_person(f"{name}-other")
    sign_in_as(tab.page.context, other)
    with tab.page.expect_event("load"):
        tab.composer.press("Enter")
    tab.ask("Their own")
    assert len(other.call("GET", "conversations")["items"]) == 1
