"""What was typed ends up with its owner, and nowhere else."""

import pytest
from playwright.sync_api import expect

from tests.browser.chromium import sign_in_as


@pytest.mark.parametrize("paste", ["word " * 3000, "word " * 200_001], ids=["tokens", "characters"])
def test_a_paste_too_long_for_a_temporary_chat_returns_to_the_composer(app, visit, person, paste):
    tab = visit(app.url, person).open("temporary")
    tab.ask("Before")
    tab.send(paste)
    expect(tab.page.get_by_role("alert")).to_be_visible()
    assert tab.composer.input_value() == paste
    tab.ask("After")
    expect(tab.questions).to_have_text(["Before", "After"])


def test_deleting_a_chat_deletes_its_draft(tab, person):
    tab.ask("Hello")
    tab.composer.fill("A private draft")
    assert "private" in tab.page.evaluate("JSON.stringify(localStorage)")
    person.call("DELETE", f"conversations/{tab.chat_id}")
    expect(tab.questions).to_have_count(0)
    assert "private" not in tab.page.evaluate("JSON.stringify(localStorage)")


def test_a_stale_tab_sends_nothing_as_whoever_signed_in_since(app, tab, name):
    tab.ask("Hello")
    tab.open()
    tab.composer.fill("Meant for my own account")
    other = app.create_person(f"{name}-other")
    tab.page.context.clear_cookies()
    sign_in_as(tab.page.context, other)
    with tab.page.expect_event("load"):
        tab.composer.press("Enter")
    tab.ask("Their own")
    assert len(other.call("GET", "conversations")["items"]) == 1
