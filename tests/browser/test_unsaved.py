"""What is typed and not yet saved is kept, and saving it undoes nothing done elsewhere."""

import re

from playwright.sync_api import expect

from tests.browser.tab import Tab
from tests.chatapp.knowledge.library import new_base


def field(tab, label):
    return tab.page.get_by_label(label, exact=True)


def storage(tab):
    return tab.page.evaluate("JSON.stringify([localStorage, sessionStorage])")


def test_instructions_follow_other_changes_and_a_stale_save_overwrites_nothing(tab, person):
    def saved():
        return person.call("GET", "preferences")["instructions"]

    instructions = field(tab, "Custom instructions")
    tab.settings("General")
    for text in ("Imported", ""):
        person.call("PATCH", "preferences", instructions=text)
        expect(instructions).to_have_value(text)
    instructions.fill("Mine")
    person.call("PATCH", "preferences", instructions="Theirs")
    expect(tab.dialog.locator("blockquote")).to_have_text("Theirs")
    tab.click("Save")
    expect(tab.dialog.get_by_role("alert")).to_contain_text("changed elsewhere")
    assert (saved(), instructions.input_value()) == ("Theirs", "Mine")
    tab.click("Replace it with mine")
    expect(tab.text("Instructions saved.")).to_be_visible()
    assert saved() == "Mine"

    tab.settings("Replies")
    tab.fill("Top-p", "0.5")
    person.call("PATCH", "preferences", max_tokens=77)
    tab.click("Save")
    expect(tab.text("Defaults saved.")).to_be_visible()
    expect(field(tab, "Longest reply, in tokens")).to_have_value("77")
    assert person.call("GET", "preferences")["top_p"] == 0.5


def test_a_tab_that_hears_no_events_still_overwrites_nothing(relay, visit, person):
    project = person.call("POST", "projects", name="Trip", instructions="Old")["id"]
    relay.drops_upgrade = True
    tab = visit(relay.url, person).open(f"project/{project}")
    tab.click("Edit project")
    tab.fill("Name", "Journey")
    person.call("PATCH", f"projects/{project}", instructions="New")
    tab.submit("Save")
    assert person.call("GET", "projects")["items"][0]["instructions"] == "New"

    tab.click("Edit project")
    tab.fill("Instructions", "Mine")
    person.call("PATCH", f"projects/{project}", instructions="Newer")
    tab.click("Save")
    expect(tab.dialog.get_by_role("alert")).to_contain_text("changed elsewhere")
    tab.click("Discard mine")
    expect(field(tab, "Instructions")).to_have_value("Newer")


def test_a_knowledge_bases_description_is_not_overwritten_unseen(blank_tab, person):
    base = new_base(person)
    tab = blank_tab.open(f"knowledge/{base}")
    tab.click("Edit and share")
    tab.fill("Description", "Mine")
    person.call("PATCH", f"knowledge-bases/{base}", description="Theirs")
    tab.click("Save")
    expect(tab.dialog.get_by_role("alert")).to_contain_text("changed elsewhere")
    expect(tab.dialog.locator("blockquote")).to_have_text("Theirs")
    expect(field(tab, "Description")).to_have_value("Mine")


def test_typed_text_outlasts_closing_and_reloading_until_cancel_or_sign_out(tab, name):
    tab.ask("Hello")
    chat = tab.chat_id
    tab.click("Edit")
    tab.fill("Edit message", "Kept edit")
    tab.page.keyboard.press("Escape")
    expect(tab.text("Edit not sent")).to_be_visible()
    tab.settings("General")
    tab.fill("Custom instructions", "Kept instructions")
    tab.settings("Account")
    tab.click("Change password")
    tab.fill("New password", "never stored")
    for _ in range(2):
        tab.page.mouse.click(2, 2)
    tab.click("Report")
    tab.fill("What is wrong with it?", "Kept report")
    tab.page.keyboard.press("Escape")
    assert "never stored" not in storage(tab)

    tab.open(f"c/{chat}")
    expect(field(tab, "Edit message")).to_have_value("Kept edit")
    tab.click("Cancel")
    assert "Kept edit" not in storage(tab)
    tab.click("Report")
    expect(field(tab, "What is wrong with it?")).to_have_value("Kept report")
    tab.close_dialog()
    tab.settings("General")
    expect(field(tab, "Custom instructions")).to_have_value("Kept instructions")
    tab.close_dialog()
    tab.choose(f"Account: {name}", "Sign out")
    with tab.page.expect_event("load"):
        tab.click("Discard and sign out")
    assert "Kept" not in storage(tab)


def test_a_new_chat_keeps_its_choices_with_its_draft_until_it_is_sent(tab, person):
    base = new_base(person)
    tab.choose("Attach", "Use a knowledge base")
    tab.dialog.get_by_role("checkbox").check()
    tab.submit("Save")
    tab.click("Tools")
    tab.page.get_by_role("menuitemradio", name="Calculator").click()
    tab.click("Reply settings")
    tab.fill("Temperature", "1.5")
    tab.submit("Save")
    tab.composer.fill("2 + 2")
    tab.page.reload()
    expect(tab.page.locator(".base-chip")).to_have_count(1)
    tab.composer.press("Enter")
    path = f"conversations/{tab.chat_id}"
    settings = person.call("GET", path)["settings"]
    assert (settings["tool"], settings["temperature"]) == ("calculator", 1.5)
    assert person.call("GET", f"{path}/knowledge-bases")["ids"] == [base]
    tab.open()
    expect(tab.button("Tools")).to_be_visible()
    expect(tab.page.locator(".base-chip")).to_have_count(0)


def test_two_tabs_keep_their_own_drafts_and_one_from_the_first_release_opens(tab, person):
    user = person.call("GET", "session")["user"]["id"]
    tab.page.evaluate(f"localStorage['hearth:/chat/:user:{user}:draft:new:null'] = 'From 0.1.0'")
    tab.page.reload()
    expect(tab.composer).to_have_value("From 0.1.0")
    tab.composer.fill("One")
    other = Tab(tab.page.context.new_page(), tab.url).open()
    expect(other.composer).to_have_value("One")
    other.ask("Two")
    expect(tab.composer).to_have_value("One")
    tab.page.reload()
    expect(tab.composer).to_have_value("One")
    assert "From 0.1.0" not in storage(tab)


def test_a_temporary_chats_text_waits_in_memory_only(tab, person, name):
    tab.click("Temporary chat")
    tab.ask("Hello")
    tab.click("Edit")
    tab.fill("Edit message", "Wombat edit")
    tab.composer.fill("Wombat draft")
    person.with_session("DELETE", "session")
    tab.sign_in(name)
    expect(field(tab, "Edit message")).to_have_value("Wombat edit")
    assert "Wombat" not in storage(tab)
    tab.click("Temporary chat")
    expect(tab.composer).to_have_value("")
    tab.click("Temporary chat")
    expect(tab.composer).to_have_value("Wombat draft")
    expect(tab.questions).to_have_count(0)


def test_whoever_signs_in_next_never_sees_a_temporary_chat(tab, person, name, new_person):
    new_person(f"{name}-next")
    tab.click("Temporary chat")
    tab.ask("Wombat")
    person.with_session("DELETE", "session")
    expect(tab.button("Sign in")).to_be_visible()
    tab.page.evaluate("""() => new MutationObserver(() => {
      if (document.body.textContent.includes("Wombat")) sessionStorage.shown = "Wombat";
    }).observe(document.body, { childList: true, subtree: true })""")
    with tab.page.expect_event("load"):
        tab.sign_in(f"{name}-next")
    expect(tab.composer).to_be_visible()
    assert "Wombat" not in storage(tab)


def test_a_rename_replaces_a_title_that_nobody_typed_but_asks_about_one_that_was(blank_tab, person):
    chat = person.new_chat()
    tab = blank_tab.open(f"c/{chat}")
    tab.choose("Chat options", "Rename")
    tab.fill("Title", "Mine")
    person.ask(chat, "Hello")
    expect(tab.page).to_have_title(re.compile("Hello"))
    tab.submit("Rename")
    expect(tab.page).to_have_title("Mine · Hearth")

    tab.choose("Chat options", "Rename")
    tab.fill("Title", "Mine again")
    person.call("PATCH", f"conversations/{chat}", title="Theirs")
    tab.click("Rename")
    expect(tab.dialog.locator("blockquote")).to_have_text("Theirs")
    tab.click("Replace it with mine")
    expect(tab.page).to_have_title("Mine again · Hearth")


def test_a_paste_past_a_fields_limit_stays_whole_and_is_named(tab):
    tab.ask("Hello")
    tab.click("Bad reply")
    comment = field(tab, "What went wrong?")
    comment.focus()
    tab.page.keyboard.insert_text("a" * 5001)
    expect(tab.dialog.get_by_role("alert")).to_contain_text("5,001 characters, and at most 5,000")
    expect(comment).to_have_value("a" * 5001)
    comment.fill("🔥" * 5000)
    tab.submit("Add comment")
