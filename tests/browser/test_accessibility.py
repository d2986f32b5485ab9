from playwright.sync_api import expect

from tests.browser.screens import screens
from tests.support.app import ROOT

AXE = ROOT / "frontend/node_modules/axe-core/axe.min.js"
FINDINGS = """async options => {
  const { violations } = await axe.run({ resultTypes: ["violations"], preload: false, ...options });
  return violations
    .filter(({ impact }) => impact === "serious" || impact === "critical")
    .flatMap(({ id, nodes }) => nodes.map(node => `${id}: ${node.html} ${node.failureSummary}`));
}"""


def test_no_screen_has_a_serious_axe_finding_in_light_or_dark(app, name, visit, engine, relay):
    app.create_person(name, admin=True)
    tab = visit(relay.url)
    findings = []
    for screen in screens(tab, engine, relay, name):
        if not tab.page.evaluate("'axe' in window"):
            tab.page.evaluate(AXE.read_text())
        for scheme, options in (("dark", {"runOnly": ["color-contrast"]}), ("light", {})):
            tab.page.emulate_media(color_scheme=scheme)
            findings += [f"{screen}, {scheme}: {f}" for f in tab.page.evaluate(FINDINGS, options)]
    assert not findings, "\n".join(findings)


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
