"""The header names the model that would answer now."""

import pytest
from playwright.sync_api import expect


@pytest.fixture
def replace_model(engine):
    yield lambda: setattr(engine, "model", "successor")
    engine.model = "scripted"


@pytest.mark.parametrize("path", ["", "temporary"])
def test_a_model_that_has_gone_leaves_the_header(blank_tab, replace_model, path):
    tab = blank_tab.open(path)
    tab.click("Model: scripted")
    tab.page.get_by_role("menuitemradio", name="scripted").click()
    tab.ask("Hello")
    replace_model()
    if path:
        tab.page.evaluate("dispatchEvent(new Event('focus'))")
        expect(tab.button("Model: successor")).to_be_visible()
    tab.ask("And now?")
    expect(tab.button("Model: successor")).to_be_visible()
    if not path:
        expect(tab.reply).to_contain_text("Answered by successor, as scripted is no longer offered")


def test_the_think_switch_is_shown_for_a_model_that_thinks_and_stays_with_its_chat(tab, engine):
    switch = tab.page.get_by_role("switch", name="Think")
    expect(tab.button("Model: scripted")).to_be_visible()
    expect(switch).to_have_count(0)
    engine.card = {"thinking": "optional", "thinks_by_default": True, "tokens_per_second": 10}
    tab.page.reload()
    expect(switch).not_to_be_checked()
    switch.press("Space")
    tab.ask("Why is the sky blue?")
    tab.page.reload()
    expect(switch).to_be_checked()
    switch.click()
    expect(switch).not_to_be_checked()
    tab.ask("And the sea?")
    assert [request["reasoning_effort"] for request in engine.turns] == ["medium", "none"]
