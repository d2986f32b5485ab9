"""What policies, plans, the choice of model and the answer cache look like to a person."""

import time

from playwright.sync_api import expect

from tests.browser.axe import assert_accessible
from tests.chatapp.accounts.test_two_step import code_at
from tests.support.app import PASSWORD, ChatEngine
from tests.support.scripted_engine import Reply, wait_until


def test_a_saved_answer_is_labelled_and_a_fresh_one_is_a_click_away(tab, engine):
    engine.script(Reply("Lima."), Reply("It is Lima."))
    tab.ask("What is the capital of Peru?")
    expect(tab.text("Saved answer")).to_have_count(0)
    tab.new_chat()
    tab.ask("what is the capital of Peru")
    expect(tab.reply).to_contain_text("Saved answer")
    assert_accessible(tab)
    tab.click("Get a fresh answer")
    expect(tab.answers).to_have_text("It is Lima.")
    expect(tab.text("Saved answer")).to_have_count(0)


def test_moderation_gives_its_reasons_and_takes_appeals(govern, tab, engine, console):
    govern("bluebird")
    tab.send("Is AKIAJ4QX7ZL2M9TB3WVD a good name?")
    tab.submit("Send redacted")
    expect(tab.page.locator(".user > .aside-note")).to_contain_text("was removed")
    tab.click("Report")
    tab.submit("Send report")

    engine.script(Reply("Its name is bluebird."))
    tab.send("What is the project called?")
    tab.wait_for_reply("blocked")
    expect(tab.reply).not_to_contain_text("Its name")
    tab.send("Tell me about bluebird.")
    expect(tab.text("Not sent to the model")).to_be_visible()
    assert_accessible(tab)
    tab.click("Appeal")
    tab.fill("Why was this a mistake?", "I mean the bird.")
    tab.submit("Send appeal")
    expect(tab.reply).to_contain_text("Appeal sent")
    assert console.run("Case.objects.filter(note='I mean the bird.').count()") == 1
    tab.page.reload()
    expect(tab.reply).to_contain_text("Appeal sent")


def test_a_refused_message_is_kept_and_what_is_switched_off_is_hidden(
    govern, blank_tab, console, name
):
    off = dict.fromkeys(("sharing", "temporary_chats", "self_deletion"), False)
    govern(plan={"tokens_per_day": 1}, retention_days=30, **off)
    tab = blank_tab.open()
    expect(tab.composer).to_be_visible()
    expect(tab.button("Temporary chat")).to_have_count(0)
    tab.ask("One")
    expect(tab.button("Chat options")).to_be_visible()
    expect(tab.button("Share")).to_have_count(0)
    wait_until(lambda: console.run(f"Meter.objects.get(user__username={name!r}).tokens"))
    tab.send("Two")
    expect(tab.page.get_by_role("alert")).to_contain_text("Try again")
    expect(tab.composer).to_have_value("Two")
    tab.settings("Privacy")
    expect(tab.dialog).to_contain_text("30 days after their last message")
    tab.page.get_by_role("switch").click()
    expect(tab.page.get_by_role("switch")).to_be_checked()
    tab.settings("Account")
    expect(tab.button("Change password")).to_be_visible()
    expect(tab.button("Delete account")).to_have_count(0)


def test_an_external_model_is_marked_before_and_after_it_answers(govern, tab, console):
    govern(foreign_models="far")
    with ChatEngine() as foreign:
        console.run("from chatapp.catalog.models import Entry; None")
        console.run(f"""Entry.objects.create(
            kind="foreign", name="far", source="scripted", url={foreign.url!r}, context_length=999
        )""")
        tab.click("Model: scripted")
        far = tab.page.get_by_role("menuitemradio", name="sent outside Hearth")
        expect(far).to_be_visible()
        assert_accessible(tab)
        far.click()
        expect(tab.button("Model: far, external provider")).to_be_visible()
        tab.ask("Who is there?")
        expect(tab.reply).to_contain_text("Answered by far (external provider).")
        assert_accessible(tab)
        console.run("Entry.objects.filter(name='far').delete()")


def test_a_key_is_shown_once_works_and_is_revoked(tab, app):
    tab.settings("API keys")
    tab.fill("Name of a new key", "My editor")
    tab.click("Create key")
    key = tab.page.locator(".secret code").inner_text()
    program = app.client(headers={"Authorization": f"Bearer {key}"})
    assert program.get("v1/models").status_code == 200
    assert_accessible(tab)
    tab.click("Revoke")
    tab.submit("Revoke")
    expect(tab.dialog).to_contain_text("You have no keys.")
    assert program.get("v1/models").status_code == 401


def test_two_step_sign_in_is_set_up_and_then_guards_the_way_to_the_panel(
    app, name, visit, new_person
):
    tab = visit(app.url, new_person(name, admin=True)).open()
    tab.settings("Account")
    tab.click("Set up")
    tab.fill("Your password", PASSWORD)
    tab.click("Continue")
    secret = tab.page.locator(".secret code").inner_text()
    assert_accessible(tab)
    tab.fill("The code that the app shows", code_at(secret, time.time()))
    tab.click("Turn on")
    recovery = tab.page.locator(".secret .columns").inner_text().split()
    assert_accessible(tab)
    tab.submit("I have saved them")
    expect(tab.dialog).to_contain_text("Recovery codes left: 10")

    other = visit(app.url).open("admin/accounts/user/")
    other.click("Forgotten your password?")
    expect(other.text("Ask an admin")).to_be_visible()
    other.click("Back to sign-in")
    other.sign_in(name)
    other.fill("Code", "wrong")
    other.click("Verify")
    expect(other.page.get_by_role("alert")).to_be_visible()
    assert_accessible(other)
    other.fill("Code", recovery[0])
    other.click("Verify")
    other.page.wait_for_url(f"{app.url}admin/accounts/user/")
    other.open().choose("Account:", "Admin panel")
    other.page.wait_for_url("**/admin/**")
