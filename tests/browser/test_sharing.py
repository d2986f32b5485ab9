from playwright.sync_api import expect

from tests.browser.test_tools import choose


def create_link(tab):
    tab.click("Create link")
    expect(tab.text("Link copied.")).to_be_visible()
    return tab.page.evaluate("navigator.clipboard.readText()")


def test_a_link_is_a_snapshot_for_signed_in_people_until_revoked(
    tab, name, visit, engine, new_person
):
    engine.script("A **shared** answer.")
    tab.ask("Shared question")
    tab.click("Share")
    expect(tab.button("Create link")).to_be_visible()
    expect(tab.page.get_by_role("switch")).to_have_count(0)
    expect(tab.dialog.get_by_role("region", name="Preview")).to_contain_text("A shared answer.")
    tab.fill("Title", "For you")
    link = create_link(tab)
    tab.close_dialog()
    tab.ask("Private afterthought")

    new_person(f"{name}-colleague")
    reader = visit(link).open()
    reader.sign_in(f"{name}-colleague")
    expect(reader.questions).to_have_text(["Shared question"])
    expect(reader.answers.locator("strong")).to_have_text("shared")
    expect(reader.page.get_by_role("heading", name="For you")).to_be_visible()
    expect(reader.composer).to_have_count(0)

    tab.settings("Shared links")
    tab.click("Revoke")
    expect(tab.dialog).to_contain_text("You have not shared any chats.")
    reader.page.reload()
    expect(reader.text("It was revoked")).to_be_visible()


def test_an_admin_can_allow_public_links(app, name, visit, new_person):
    tab = visit(app.url, new_person(name, admin=True)).open()
    tab.ask("For everyone")
    tab.settings("Admin")
    try:
        tab.page.get_by_role("switch").click()
        expect(tab.page.get_by_role("switch")).to_be_checked()
        tab.close_dialog()
        tab.click("Share")
        tab.page.get_by_role("switch", name="Public link").check()
        expect(visit(create_link(tab)).open().questions).to_have_text(["For everyone"])
    finally:
        app.admin.call("PATCH", "admin/site", public_shares=False)


def test_a_link_shows_what_python_drew_and_counts_the_other_files(
    tab, name, visit, engine, new_person
):
    code = (
        "import matplotlib.pyplot as p\np.bar('ab', 3)\np.show()\nopen('pay.csv', 'w').write('7')"
    )
    engine.script("Here it is.")
    choose(tab, "Python")
    tab.ask(f"```python\n{code}\n```")
    tab.click("Share")
    expect(tab.dialog.get_by_role("img", name="A chart")).to_be_visible()
    reader = visit(create_link(tab), new_person(f"{name}-colleague")).open()
    chart = reader.page.get_by_role("img", name="A chart")
    expect(chart).not_to_have_js_property("naturalWidth", 0)
    expect(reader.reply).to_contain_text("1 file left out")
