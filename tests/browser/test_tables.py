"""The step of a table's query, and a shared file that hides something."""

import pytest
from playwright.sync_api import expect

from tests.browser.axe import assert_accessible
from tests.browser.test_files import PHONE, attach, card, expect_read, source
from tests.chatapp.knowledge.library import ANSWER, QUESTION, WARRANTY, new_base, upload
from tests.support.scripted_engine import Reply

MARKUP = "<b>x</b> | y"
COSTS = (
    "Item,Supplier,Delivered to,Cost\n"
    f"{MARKUP},Evergreen GmbH,Bern warehouse,€12.50\n"
    "Power,Granite Utilities,Oslo head office,$3\n"
    "Water,Acme Waterworks,Bern warehouse,€1.25\n"
)


@pytest.mark.parametrize("screen", [{}, PHONE], ids=["desktop", "phone"])
def test_a_query_shows_its_result_its_rows_and_its_doubt(app, person, visit, engine, screen):
    tab = visit(app.url, person, **screen).open()
    attach(tab, {"costs.csv": COSTS.encode()})
    expect_read(tab, "costs.csv")
    engine.query = {"table": "costs.csv", "select": ["SUM(Cost)"]}
    engine.script(Reply("They come to €13.75 and $3."))
    tab.composer.fill("What is the total cost?")
    tab.click("Send")
    tab.wait_for_reply()
    expect(tab.reply).to_contain_text("They come to €13.75 and $3.")
    assert (len(engine.queryings), len(engine.turns)) == (1, 1)
    expect(tab.reply.get_by_text("currenc")).to_be_visible()

    step = tab.reply.locator(".step")
    expect(step.get_by_role("table")).to_have_count(0)
    step.get_by_role("button", name="costs.csv").click()
    expect(step).to_contain_text("SELECT SUM(Cost)")
    result, used = (step.get_by_role("table", name=name) for name in ("Result", "3 rows used"))
    expect(result.get_by_role("cell")).to_have_text(["3 $", "13.75 €"])
    expect(used.get_by_role("row")).to_have_count(4)
    expect(used.get_by_role("cell", name=MARKUP, exact=True)).to_be_visible()
    expect(step.locator("b")).to_have_count(0)
    assert tab.page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert_accessible(tab)


def test_a_reader_gets_the_passage_and_no_link_to_a_file_that_hides_something(
    app, person, name, new_person, govern, console, visit, engine
):
    govern()
    owner = new_person(f"{name}-owner", admin=True)
    base = new_base(owner, group_ids=[console.run(f"Group.objects.get(name={name!r}).pk")])
    pump = upload(owner, "pump.html", f"<p>{WARRANTY}</p><p hidden>It leaks.</p>", base)
    upload(owner, "notes.txt", "Lunch is at noon.", base)
    refusal = "Only its owner can open this file, because it has hidden content."
    tab = visit(app.url, person).open(f"knowledge/{base}")
    expect(card(tab, "pump.html")).to_contain_text(f"1 piece of hidden text. {refusal}")
    expect(tab.page.locator(".file-card a")).to_have_text(["notes.txt"])
    assert_accessible(tab)

    tab.click("Start a chat")
    engine.script(Reply(ANSWER))
    tab.composer.fill(QUESTION)
    tab.click("Send")
    source(tab).click()
    expect(tab.dialog.locator(".passage")).to_contain_text(WARRANTY)
    expect(tab.dialog).to_contain_text(refusal)
    expect(tab.dialog.get_by_role("link")).to_have_count(0)

    tab.open(f"api/files/{pump}/content")
    expect(tab.text(refusal)).to_be_visible()
