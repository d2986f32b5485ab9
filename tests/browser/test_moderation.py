"""An author sees a redaction before it is made, and a flag once it is."""

from playwright.sync_api import expect

from tests.browser.axe import assert_accessible

SECRET = "My password is hunter22, is it good?"
REDACTED = "My password is [password removed], is it good?"


def expect_preview(tab):
    expect(tab.dialog.locator("mark")).to_have_text("hunter22")


def test_a_message_an_edit_and_a_memory_are_redacted_only_with_consent(tab, person, engine):
    tab.ask("first_pass = results2023")
    tab.page.context.set_offline(True)
    tab.send(SECRET)
    expect(tab.page.locator(".message.pending")).to_be_visible()
    tab.page.context.set_offline(False)
    expect_preview(tab)
    assert_accessible(tab)
    tab.submit("Edit")
    expect(tab.composer).to_have_value(SECRET)
    assert len(engine.turns) == 1
    tab.composer.press("Enter")
    tab.submit("Send redacted")
    expect(tab.questions).to_have_text(["first_pass = results2023", REDACTED])
    tab.wait_for_reply()

    tab.button("Edit").first.click()
    tab.fill("Edit message", SECRET)
    tab.page.keyboard.press("Enter")
    expect_preview(tab)
    tab.page.keyboard.press("Escape")
    expect(tab.page.get_by_label("Edit message")).to_have_value(SECRET)
    tab.page.get_by_label("Edit message").press("Enter")
    tab.submit("Send redacted")
    expect(tab.questions).to_have_text([REDACTED])
    tab.wait_for_reply()

    tab.click("Save to memory")
    tab.fill("What to remember", SECRET)
    tab.click("Save")
    expect_preview(tab)
    tab.submit("Edit")
    expect(tab.page.get_by_label("What to remember")).to_have_value(SECRET)
    assert person.get("api/memories").json()["items"] == []
    tab.click("Save")
    tab.click("Save redacted")
    expect(tab.page.locator("dialog")).to_have_count(0)
    assert person.get("api/memories").json()["items"][0]["text"] == REDACTED


def test_a_failed_check_keeps_the_text_and_a_failed_send_asks_no_more(tab, engine):
    tab.page.route("**/api/redactions", lambda route: route.fulfill(status=500), times=1)
    tab.send(SECRET)
    expect(tab.page.get_by_text("error 500")).to_be_visible()
    expect(tab.composer).to_have_value(SECRET)

    lost = []
    tab.page.route("**/messages", lambda route: lost.append(route.abort()), times=1)
    tab.composer.press("Enter")
    tab.submit("Send redacted")
    tab.wait_for_reply()
    expect(tab.questions).to_have_text([REDACTED])
    assert len(lost) == 1


def test_a_temporary_chat_asks_too(tab, engine):
    tab.click("Temporary chat")
    tab.send(SECRET)
    expect_preview(tab)
    tab.submit("Edit")
    expect(tab.composer).to_have_value(SECRET)
    assert engine.turns == []
    tab.composer.press("Enter")
    tab.submit("Send redacted")
    tab.wait_for_reply()
    assert engine.turns[0]["messages"][-1]["content"] == REDACTED


def test_flags_are_shown_on_the_message_and_with_the_instructions(govern, console, name, tab):
    govern("bluebird")
    console.run(f"WordList.objects.filter(name={name!r}).update(action='flag')")
    tab.settings("General")
    tab.fill("Custom instructions", f"I work on bluebird. {SECRET}")
    tab.click("Save")
    expect(tab.dialog).to_contain_text("keeps this from the model: “hunter22”")
    tab.close_dialog()
    tab.ask("How is bluebird going?")
    expect(tab.page.locator(".user > .aside-note")).to_contain_text("A moderator can read it")
    expect(tab.reply).to_contain_text("Your instructions were flagged")
    tab.settings("General")
    expect(tab.dialog).to_contain_text("These instructions were flagged")
    tab.settings("Privacy")
    expect(tab.dialog.locator(".excerpt")).to_contain_text("I work on bluebird.")
    assert_accessible(tab)


def test_the_policy_form_fits_a_phone(app, name, visit, new_person):
    phone = {"viewport": {"width": 390, "height": 844}}
    admin = visit(app.url, new_person(name, admin=True), **phone)
    for path in ("add/", "1/try/"):
        page = admin.open(f"admin/policies/policy/{path}").page
        expect(page.get_by_label("Hate: flag from")).to_be_visible()
        controls = page.locator("#main form :is(input, select, textarea):visible")
        edges = controls.evaluate_all("all => all.map(e => e.getBoundingClientRect().right)")
        assert max(edges) <= 390

    page = admin.open("admin/policies/policy/add/").page
    page.get_by_label("scripted").check()
    expect(page.get_by_label("Every local model")).not_to_be_checked()
