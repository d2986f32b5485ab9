"""The app under a thumb: room to press, nothing off the edge, and a Back that closes things."""

from playwright.sync_api import expect

PHONE = {"viewport": {"width": 360, "height": 700}, "is_mobile": True, "has_touch": True}
CRAMPED = """() => {
  const controls = "button, .button, a.entry, select, input:not([type=file]), .input, summary";
  const small = [...document.querySelectorAll(controls)]
    .filter(control => control.checkVisibility({ visibilityProperty: true }))
    .filter(control => {
      const { width, height } = (control.closest("label") ?? control).getBoundingClientRect();
      return Math.min(width, height) < 43.5;
    });
  const spilling = [...document.querySelectorAll("html, .header, .composer, .setting, .form")]
    .filter(box => box.scrollWidth > box.clientWidth + 8
      || box.scrollHeight > box.clientHeight + 1);
  return [...small, ...spilling].map(element => element.outerHTML.slice(0, 150));
}"""


def test_controls_fit_a_finger_and_settings_rows_hold_their_text(
    app, engine, name, visit, new_person
):
    engine.card = {"thinking": "optional"}
    tab = visit(app.url, new_person(name, admin=True), **PHONE).open()
    tab.composer.fill("Hello")
    tab.click("Send")
    tab.wait_for_reply()
    tab.click("Tools")
    tab.page.get_by_role("menuitemradio", name="Calculator").click()
    expect(tab.button("Stop using Calculator")).to_be_visible()
    assert tab.button("Send").bounding_box()["y"] == tab.button("Attach").bounding_box()["y"]
    tab.click("Chat options")
    assert tab.page.evaluate(CRAMPED) == []
    tab.page.keyboard.press("Escape")
    tab.click("Open sidebar")
    tab.choose(f"Account: {name}", "Settings")
    signs = {
        "General": "Custom instructions",
        "Replies": "Top-p",
        "Memory": "Add a memory",
        "Account": "Add an address",
        "Admin": "Invite someone",
    }
    for section, sign in signs.items():
        tab.settings(section)
        expect(tab.dialog).to_contain_text(sign)
        assert tab.page.evaluate(CRAMPED) == [], section


def test_back_closes_one_layer_at_a_time_and_only_then_leaves(app, person, name, visit):
    tab = visit(app.url, person, **PHONE).open()
    dialogs, menu = tab.page.locator("dialog"), tab.page.get_by_role("menu")

    def back():
        tab.page.wait_for_function("() => history.state !== null")  # a person is never this quick
        tab.page.go_back()

    tab.click("Temporary chat")
    tab.composer.fill("Hello")
    tab.click("Send")
    tab.wait_for_reply()
    tab.click("Open sidebar")
    tab.choose(f"Account: {name}", "Settings")
    tab.settings("Memory")
    tab.click("Add a memory")
    expect(dialogs).to_have_count(2)
    for left in (1, 0):
        back()
        expect(dialogs).to_have_count(left)
    tab.click(f"Account: {name}")
    back()
    expect(menu).to_have_count(0)
    expect(tab.sidebar).to_be_visible()
    back()
    expect(tab.sidebar).to_be_hidden()
    expect(tab.questions).to_have_text(["Hello"])

    tab.click("Reply settings")
    tab.close_dialog()
    back()
    expect(tab.page).to_have_url(tab.url)
