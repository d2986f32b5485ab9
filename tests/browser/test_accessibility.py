from playwright.sync_api import expect

from tests.browser.axe import findings
from tests.browser.screens import screens


def test_no_screen_has_a_serious_axe_finding_in_light_or_dark(
    name, visit, engine, relay, new_person
):
    new_person(name, admin=True)
    tab = visit(relay.url)
    found = []
    for screen in screens(tab, engine, relay, name):
        for scheme, options in (("dark", {"runOnly": ["color-contrast"]}), ("light", {})):
            tab.page.emulate_media(color_scheme=scheme)
            found += [f"{screen}, {scheme}: {f}" for f in findings(tab, **options)]
    assert not found, "\n".join(found)


def test_a_chat_can_be_had_and_managed_by_keyboard_alone(tab):
    keys = tab.page.keyboard
    expect(tab.composer).to_be_focused()
    keys.type("By keyboard\n")
    expect(tab.page.locator("[aria-live]")).to_have_text("Hello from the scripted engine.")
    expect(tab.composer).to_be_focused()

    options = tab.button("Chat options")
    options.press("Enter")
    keys.press("ArrowDown")
    keys.press("Enter")
    expect(tab.page.get_by_label("Title")).to_be_focused()
    keys.type("Typed\n")
    expect(tab.page).to_have_title("Typed · Hearth")
    expect(options).to_be_focused()

    keys.press("Control+Shift+S")
    expect(tab.sidebar).to_be_hidden()
    expect(tab.button("Open sidebar")).to_be_focused()
    keys.press("Shift+Escape")
    expect(tab.composer).to_be_focused()
    keys.press("Control+Shift+O")
    expect(tab.questions).to_have_count(0)
    keys.press("Control+k")
    expect(tab.page.get_by_role("option")).to_contain_text("Typed")
    keys.press("Enter")
    expect(tab.questions).to_have_text(["By keyboard"])
    keys.press("Control+/")
    expect(tab.dialog).to_contain_text("Copy the last reply")
    keys.press("Escape")
    expect(tab.composer).to_be_focused()
