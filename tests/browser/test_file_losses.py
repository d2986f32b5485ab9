"""Files that are replaced, removed or no longer shared."""

import pytest
from playwright.sync_api import expect

from tests.browser.axe import assert_accessible
from tests.browser.test_files import attach, card, expect_read, pick, source
from tests.chatapp.knowledge.library import ANSWER, QUESTION, WARRANTY, new_base, upload
from tests.support.scripted_engine import Reply


def test_the_page_asks_before_it_replaces(blank_tab, person):
    base, names = new_base(person), ["a.txt", "b.txt", "c.txt"]
    for name in names:
        upload(person, name, "Old", base)
    tab = blank_tab.open(f"knowledge/{base}")
    pick(tab, lambda: tab.click("Add files"), {"a.txt": b"New"})
    tab.click("Cancel")
    expect(tab.text("A different file here has this name.")).to_be_visible()
    tab.click("Retry a.txt")
    tab.click("Replace")
    pick(tab, lambda: tab.click("Add files"), dict.fromkeys(["b.txt", "c.txt", "d.txt"], b"New"))
    tab.dialog.get_by_label("Do the same for 1 other file").check()
    assert_accessible(tab)
    tab.click("Keep both")
    links = tab.page.locator(".file-card a")
    expect(links).to_have_text(["a.txt", "b (2).txt", "b.txt", "c (2).txt", "c.txt", "d.txt"])
    texts = [tab.page.request.get(link.get_attribute("href")).text() for link in links.all()]
    assert texts == ["New", "New", "Old", "New", "Old", "New"]


@pytest.mark.parametrize("path", ["", "temporary"])
def test_a_sent_file_is_removed(blank_tab, engine, path):
    tab = blank_tab.open(path)
    attach(tab, {"pump.txt": WARRANTY.encode()})
    expect_read(tab, "pump.txt")
    engine.script(Reply(ANSWER))
    tab.ask(QUESTION)
    expect(source(tab)).to_be_visible()
    tab.click("Remove pump.txt")
    tab.submit("Remove file")
    expect(tab.text("1 file removed")).to_be_visible()
    expect(card(tab, "pump.txt")).to_have_count(0)
    expect(source(tab)).to_have_count(0)
    assert_accessible(tab)
    tab.ask("How long was that?")
    assert WARRANTY not in str(engine.turns[-1])


def test_a_chat_goes_on_without_its_knowledge_base(blank_tab, person):
    base = new_base(person)
    tab = blank_tab.open(f"knowledge/{base}")
    tab.click("Start a chat")
    expect(tab.button("Stop using Manuals")).to_be_visible()
    person.call("DELETE", f"knowledge-bases/{base}")
    tab.ask(QUESTION)
    expect(tab.reply).to_contain_text("Written without a knowledge base")
    notice = tab.text("was deleted, or is no longer shared with you")
    expect(notice).to_be_visible()
    expect(tab.button("Stop using Manuals")).to_have_count(0)
    assert_accessible(tab)
    tab.click("Stop using it")
    expect(notice).to_have_count(0)


def test_a_refused_link_opens_a_page(app, person, name, visit):
    path = f"api/files/{upload(person, 'pump.txt', WARRANTY)}/content"
    tab = visit(app.url).open(path)
    expect(tab.text("Sign in to open this link.")).to_be_visible()
    tab.sign_in(name)
    expect(tab.text(WARRANTY)).to_be_visible()
    person.delete(path.removesuffix("/content"))
    assert tab.page.reload().status == 404
    expect(tab.text("was deleted, or is no longer shared with you")).to_be_visible()
    assert_accessible(tab)
    assert app.admin.get(path, headers={"Accept": "text/html"}).json()["code"] == "not_found"


def test_a_dropped_folder_keeps_its_files_of_one_name(blank_tab, person, tmp_path):
    for year in "2023", "2024":
        (tmp_path / "bills" / year).mkdir(parents=True)
        (tmp_path / "bills" / year / "invoice.txt").write_text(f"Due in {year}")
    tab = blank_tab.open(f"knowledge/{new_base(person)}")
    place = tab.button("Add files").bounding_box()
    data = {"items": [], "files": [str(tmp_path / "bills")], "dragOperationsMask": 1}
    browser = tab.page.context.new_cdp_session(tab.page)
    for step in "dragEnter", "dragOver", "drop":
        event = {"type": step, "x": place["x"] + 5, "y": place["y"] + 5, "data": data}
        browser.send("Input.dispatchDragEvent", event)
    names = [f"bills › {year} › invoice.txt" for year in (2023, 2024)]
    expect(tab.page.locator(".file-card a")).to_have_text(names)
