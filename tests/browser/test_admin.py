"""An admin's main path through the panel, with the invited person in another browser."""

import re

from playwright.sync_api import expect

from safety import PRESETS, Category
from tests.support.app import PASSWORD


def go(tab, link):
    tab.page.get_by_role("link", name=re.compile(f"(^| ){link}$")).first.click()


def pick(tab, name):
    tab.page.locator("#content .select2-selection").click()
    tab.page.get_by_role("option", name=name).and_(tab.page.locator("li")).click()


def test_an_admin_invites_limits_watches_suspends_and_deletes_someone(app, name, visit, new_person):
    guest, team = f"{name}-guest", f"{name}-team"
    admin = visit(app.url, new_person(name, admin=True)).open()
    admin.settings("General")
    admin.click("Dark")
    admin.close_dialog()
    admin.choose("Account:", "Admin panel")
    page, content = admin.page, admin.page.locator("#content")
    expect(content).to_contain_text("Time to first token")
    expect(page.locator("html")).to_have_class(re.compile("dark"))

    go(admin, "Groups")
    go(admin, "Add group")
    page.get_by_label("Name").fill(team)
    admin.click("Save")
    go(admin, "Plans")
    go(admin, "Add plan")
    page.get_by_label("Name").fill("Trial")
    pick(admin, team)
    page.get_by_label("Tokens a day").fill("1")
    admin.click("Save")
    expect(page.get_by_role("row", name="Trial")).to_contain_text(team)

    go(admin, "Users")
    go(admin, "Invite someone")
    page.get_by_label("Name").fill(guest)
    pick(admin, team)
    admin.click("Make the link")
    admin.click("Copy")
    expect(page.locator("[data-copy]")).to_have_text("Copied")
    link = page.evaluate("navigator.clipboard.readText()")
    go(admin, "Done")
    expect(page.get_by_role("row", name=guest)).to_contain_text("Invited")

    person = visit(link).open()
    person.page.get_by_label("password").first.fill(PASSWORD)
    person.page.keyboard.press("Enter")
    person.ask("What is a hearth?")
    person.send("And a forge?")
    expect(person.page.get_by_role("alert")).to_contain_text("1 token for today")

    go(admin, guest)
    go(admin, "Suspend")
    admin.click(f"Suspend {guest}")
    expect(person.button("Sign in")).to_be_visible()

    go(admin, "Dashboard")
    expect(page.get_by_role("row", name=guest)).to_be_visible()
    expect(page.locator("canvas[width]")).to_have_count(10)
    go(admin, "Audit log")
    expect(page.get_by_role("row", name="plan.add Trial")).to_contain_text("Tokens a day: none → 1")

    go(admin, "Users")
    page.get_by_role("row", name=guest).get_by_role("checkbox").check()
    page.locator("select[name=action]").first.select_option("delete_selected")
    page.locator("button[name=index]").first.click()
    expect(content).to_contain_text("Their chats, files and keys go too.")
    admin.click("Delete")
    expect(page.get_by_role("row", name=name).first).to_be_visible()
    expect(page.get_by_role("row", name=guest)).to_have_count(0)
    go(admin, "Back to chat")
    expect(admin.composer).to_be_visible()


def test_a_policy_gets_the_word_lists_made_for_it_and_shows_its_preset(
    app, name, visit, new_person
):
    admin = visit(app.url, new_person(name, admin=True))
    page = admin.open("admin/policies/policy/add/").page
    page.locator("#id_name").fill(name)
    personal = page.get_by_label("Personal data: action").locator("option:checked")
    expect(personal).to_have_text("Preset: allow")
    page.locator("#id_preset").select_option("strict")
    expect(personal).to_have_text("Preset: redact")
    threshold = str(PRESETS["strict"].rule(Category.HATE).threshold)
    expect(page.get_by_label("Hate: from score")).to_have_attribute("placeholder", threshold)

    lists = page.locator(".field-word_lists")
    lists.get_by_text("more_vert").click()
    with page.expect_popup() as opened:
        page.get_by_text("Add another word list").click()
    opened.value.get_by_label("Name").fill(f"{name}-birds")
    opened.value.get_by_role("button", name="Save", exact=True).click(no_wait_after=True)
    expect(lists.locator(".select2-selection")).to_contain_text(f"{name}-birds")
    admin.click("Save")
    expect(page.get_by_role("row", name=name)).to_be_visible()

    go(admin, "Word lists")
    go(admin, "Add word list")
    page.locator("#id_name").fill(f"{name}-fish")
    page.get_by_role("checkbox", name=name).check()
    admin.click("Save")
    go(admin, f"{name}-birds")
    expect(page.get_by_role("checkbox", name=name)).to_be_checked()
    admin.click("Save")
    expect(page.locator("#result_list .field-used_by", has_text=name)).to_have_count(2)
