import json

from playwright.sync_api import expect

from tests.browser.exports import conversation
from tests.support.app import PASSWORD


def upload(tab, content):
    file = {"name": "chats.json", "mimeType": "application/json", "buffer": content.encode()}
    tab.page.get_by_label("Choose a file").set_input_files(file)


def download(tab, start):
    with tab.page.expect_download() as started:
        start()
    return started.value.path().read_text()


def test_settings_asked_for_twice_on_a_slow_line_open_once(app, person, visit):
    tab = visit(app.url, person)
    tab.page.route("**/dialogs-*.js", lambda _: None)  # holds the request
    expect(tab.open().composer).to_be_visible()
    for _ in range(2):
        tab.page.keyboard.press("Control+,")
    tab.page.unroute("**/dialogs-*.js")
    expect(tab.dialog).to_contain_text("Custom instructions")
    tab.settings("Replies")
    expect(tab.dialog).to_contain_text("Top-p")
    assert tab.page.locator("dialog").count() == 1


def test_instructions_model_and_sampling_reach_the_engine(tab, engine, person):
    tab.settings("General")
    tab.fill("Custom instructions", "Answer like a sailor.")
    tab.click("Save")
    expect(tab.text("Instructions saved.")).to_be_visible()
    tab.settings("Replies")
    tab.fill("Top-p", "0.5")
    tab.click("Save")
    expect(tab.text("Defaults saved.")).to_be_visible()
    tab.close_dialog()

    tab.click("Model: scripted")
    tab.page.get_by_role("menuitemradio", name="scripted").click()
    tab.click("Reply settings")
    tab.fill("Temperature", "1.5")
    tab.fill("Longest reply, in tokens", "2")
    tab.submit("Save")
    tab.ask("Ahoy")

    sent = engine.turns[-1]
    assert "Answer like a sailor." in sent["messages"][0]["content"]
    assert (sent["temperature"], sent["top_p"]) == (1.5, 0.5)
    assert person.call("GET", f"conversations/{tab.chat_id}")["settings"]["model"] == "scripted"
    expect(tab.reply).to_contain_text("Reached the length limit")
    tab.click("Continue")
    expect(tab.answers).to_have_text("Hello from the scripted")


def test_the_theme_follows_the_system_until_one_is_chosen(tab):
    light, dark = "rgb(254, 252, 250)", "rgb(32, 29, 26)"
    body = tab.page.locator("body")
    tab.page.emulate_media(color_scheme="dark")
    expect(body).to_have_css("background-color", dark)
    tab.settings("General")
    tab.click("Light")
    tab.page.reload()
    expect(body).to_have_css("background-color", light)


def test_a_memory_is_saved_edited_used_switched_off_and_deleted(tab, engine):
    def prompt_of_a_new_chat():  # numbered, or it would get a saved answer
        tab.new_chat()
        tab.ask(f"{len(engine.turns)}. What is my cat called?")
        return json.dumps(engine.turns[-1])

    tab.ask("My cat is called Tofu.")
    tab.click("Save to memory")
    tab.submit("Save")
    tab.settings("Memory")
    tab.click("Edit memory")
    expect(tab.page.get_by_label("What to remember")).to_have_value("My cat is called Tofu.")
    tab.fill("What to remember", "My cat is called Miso.")
    tab.submit("Save")
    tab.close_dialog()
    assert "Miso" in prompt_of_a_new_chat()

    tab.settings("Memory")
    tab.page.get_by_role("switch").click()
    expect(tab.page.get_by_role("switch")).not_to_be_checked()
    tab.close_dialog()
    assert "Miso" not in prompt_of_a_new_chat()
    tab.settings("Memory")
    tab.click("Delete memory")
    expect(tab.dialog).to_contain_text("Nothing is saved yet.")


def test_an_import_reports_true_counts_and_an_export_holds_it(tab):
    chats = json.dumps([conversation(name, ["Hi", f"In {name}"]) for name in ("Oslo", "Lima")])
    tab.settings("Import and export")
    upload(tab, chats[:-40])
    expect(tab.dialog.get_by_role("alert")).to_contain_text("JSON")
    upload(tab, chats)
    expect(tab.dialog).to_contain_text("Chats imported2Messages added4")
    upload(tab, chats)
    expect(tab.dialog).to_contain_text("Chats imported0Imported before2")

    everything = download(tab, tab.dialog.get_by_role("link", name="JSON").click)
    assert len(json.loads(everything)["conversations"]) == 2
    tab.close_dialog()
    tab.sidebar.get_by_role("link", name="Lima").click()
    assert "In Lima" in download(tab, lambda: tab.choose("Chat options", "Export as Markdown"))


def test_an_invited_person_changes_their_password_and_deletes_their_account(
    app, name, visit, new_person
):
    admin = visit(app.url, new_person(f"{name}-admin", admin=True)).open()
    admin.settings("Admin")
    admin.fill("Invite someone", name)
    admin.click("Create invitation")
    tab = visit(admin.text("/welcome#").inner_text()).open()
    tab.fill("Password", PASSWORD)
    tab.click("Save and sign in")
    tab.composer.fill("An unsent secret")

    tab.settings("Account")
    expect(tab.page.get_by_role("tab", name="Admin")).to_have_count(0)
    tab.click("Change password")
    tab.fill("Current password", PASSWORD)
    tab.fill("New password", "another long phrase")
    tab.submit("Change password")
    tab.click("Delete account")
    tab.fill("Your password", PASSWORD)
    tab.click("Delete everything")
    expect(tab.dialog.get_by_role("alert")).to_contain_text("password")
    tab.fill("Your password", "another long phrase")
    with tab.page.expect_event("load"):
        tab.click("Delete everything")

    tab.sign_in(name, "another long phrase")
    expect(tab.page.get_by_role("alert")).to_be_visible()
    assert "secret" not in tab.page.evaluate("JSON.stringify(localStorage)")


def test_a_session_that_ends_elsewhere_asks_to_sign_in_and_keeps_the_draft(tab, person, name):
    tab.ask("Hello")
    tab.composer.fill("Not sent yet")
    person.with_session("DELETE", "session")
    tab.sign_in(name)
    expect(tab.questions).to_have_text(["Hello"])
    expect(tab.composer).to_have_value("Not sent yet")
