import pytest
from playwright.sync_api import expect

from tests.support.scripted_engine import Call, Gate, Reply
from tests.support.tool_servers import all_tools


@pytest.fixture(scope="module")
def servers(app):
    with all_tools(app.console) as running:
        yield running


def choose(tab, title):
    tab.click("Tools")
    tab.page.get_by_role("menuitemradio", name=title).click()
    expect(tab.button(f"Tools: {title}")).to_be_visible()


def test_a_chosen_tool_stays_with_the_chat_and_shows_its_step(servers, tab, engine):
    engine.script("The Skerry lighthouse was first lit in 1874.")
    choose(tab, "Web search")
    tab.ask("When was the Skerry lit?")
    tab.page.reload()
    tab.page.get_by_role("button", name="Searched the web").click()
    page, snippet = (tab.reply.locator(".found").nth(at) for at in (0, 1))
    expect(page.get_by_role("link")).to_have_attribute("href", f"{servers.site.url}/skerry")
    expect(page).to_contain_text("stands 41 metres tall")
    expect(snippet).to_contain_text("Boats leave on Fridays.")

    tab.click("Stop using Web search")
    expect(tab.button("Tools")).to_be_visible()
    tab.ask("12 * 12")
    expect(tab.answers.last).to_have_text("12 × 12 = 144")


def test_a_sum_is_shown_as_it_was_understood(tab):
    tab.ask("What is $1,249.99 + 10% of $2,000?")
    expect(tab.answers.last).to_have_text("$1,249.99 + 10% of $2,000 = $1,449.99")
    tab.ask("100 divided by 10% of 50")
    expect(tab.reply.locator(".step .subject")).to_have_text("100 / (10% of 50) = 20")


def test_a_call_waits_for_allow_even_across_a_reload(servers, tab, engine):
    engine.script(Reply(Call("notes__add_note", {"text": "<b>Buy oil</b>"})), "Added.")
    choose(tab, "Automatic")
    tab.send("Note that we need oil.")
    question = tab.page.get_by_role("group", name="Allow “Add note” on notes?")
    expect(question).to_contain_text("<b>Buy oil</b>")
    tab.page.reload()
    tab.click("Allow", question)
    tab.wait_for_reply()
    expect(tab.button("Used Add note")).to_be_visible()
    assert servers.notes.notes == ["<b>Buy oil</b>"]


def test_a_temporary_chat_does_not_repeat_a_call_after_a_lost_connection(
    servers, relay, person, visit, engine
):
    engine.script(Reply(Call("notes__add_note", {"text": "Buy wicks"})), Reply(Gate()))
    tab = visit(relay.url, person).open("temporary")
    choose(tab, "Automatic")
    tab.send("Note that we need oil.")
    tab.click("Allow")
    expect(tab.button("Used Add note")).to_be_visible()
    relay.cut()
    relay.mend()
    expect(tab.reply).to_have_attribute("data-status", "failed")
    expect(tab.reply).to_contain_text("a tool may already have acted")
    assert servers.notes.notes.count("Buy wicks") == 1


def test_python_blocks_can_be_run(tab, engine):
    code = "from PIL import Image\nImage.new('RGB', (7, 7)).save('dot.png')\nprint('<i>', 6 * 7)"
    engine.script(f"```sh\nls\n```\n\n```python\n{code}\n```")
    tab.ask("Show me some code.")
    expect(tab.button("Run code")).to_have_count(1)
    tab.click("Run code")
    expect(tab.page.get_by_role("region", name="Output")).to_contain_text("<i> 42")
    expect(tab.page.get_by_role("img", name="dot.png")).to_have_js_property("naturalWidth", 7)
    tab.click("Close output")
    expect(tab.page.get_by_role("region", name="Output")).to_have_count(0)
