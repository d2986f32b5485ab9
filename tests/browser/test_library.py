"""Finding and arranging conversations."""

import pytest
from playwright.sync_api import expect

from tests.browser.exports import conversation, import_conversations
from tests.support.scripted_engine import wait_until

LONG = conversation("Long", [f"Text number{index}." for index in range(120)])


def test_a_chat_is_titled_renamed_pinned_archived_and_restored(tab, engine):
    engine.background = "Packing for Lisbon"
    tab.ask("What should I pack for Lisbon?")
    tab.choose("Options for Packing for Lisbon", "Rename")
    tab.fill("Title", "Trip")
    tab.submit("Rename")
    expect(tab.page).to_have_title("Trip · Hearth")
    tab.choose("Options for Trip", "Pin")
    pinned = tab.sidebar.get_by_role("region", name="Pinned")
    expect(pinned).to_contain_text("Trip")
    tab.page.reload()
    expect(pinned).to_contain_text("Trip")

    tab.choose("Options for Trip", "Archive")
    expect(tab.sidebar).not_to_contain_text("Trip")
    expect(tab.text("This chat is archived.")).to_be_visible()
    tab.open().settings("Archived chats")
    tab.click("Unarchive", tab.dialog)
    tab.close_dialog()
    expect(tab.sidebar).to_contain_text("Trip")


def test_a_project_holds_chats_and_gives_them_its_instructions(tab, engine, person):
    tab.ask("Started outside")
    tab.click("New project")
    tab.fill("Name", "Garden")
    tab.fill("Instructions", "Think of the roses.")
    tab.submit("Create project")
    expect(tab.page.get_by_role("heading", name="Garden")).to_be_visible()
    tab.ask("Started inside")
    assert "Think of the roses." in engine.turns[-1]["messages"][0]["content"]

    tab.choose("Options for Started outside", "Move to project")
    tab.submit("Garden")
    tab.sidebar.get_by_role("link", name="Garden").click()
    chats = tab.page.get_by_role("list", name="Chats in this project")
    expect(chats.get_by_role("listitem")).to_have_count(2)

    tab.click("Edit project")
    tab.click("Delete")
    tab.submit("Delete project")
    expect(tab.page.locator("dialog")).to_have_count(0)
    expect(tab.sidebar).not_to_contain_text("Garden")
    expect(tab.sidebar).to_contain_text("Started inside")


def test_search_opens_a_long_chat_at_the_message_it_found(tab, person):
    import_conversations(person, LONG)
    tab.click("Search chats")
    tab.dialog.get_by_role("combobox").fill("nowhere")
    expect(tab.dialog).to_contain_text("Nothing matches")
    tab.dialog.get_by_role("combobox").fill("number30")
    expect(tab.dialog.locator("mark")).to_have_text("number30")
    tab.page.keyboard.press("Enter")
    expect(tab.scroller.get_by_text("Text number30.")).to_be_in_viewport()


def test_enter_waits_for_the_results_of_what_was_typed(blank_tab, person):
    wanted = import_conversations(person, conversation("Wanted", ["部署Docker吧", "Ho"]))
    person.call("PATCH", f"conversations/{person.new_chat()}", title="Unrelated")
    tab = blank_tab.open()
    expect(tab.sidebar).to_contain_text("Unrelated")
    tab.click("Search chats")
    expect(tab.dialog.get_by_role("option").first).to_contain_text("Unrelated")
    tab.page.route("**/api/search?*", lambda _: None)  # holds the request
    with tab.page.expect_request("**/api/search?*"):
        tab.dialog.get_by_role("combobox").fill("docker")
        tab.page.keyboard.press("Enter")
    expect(tab.dialog).to_be_visible()
    tab.page.unroute("**/api/search?*")  # which lets what was held go on
    assert tab.chat_id.partition("?")[0] == wanted


def test_every_hit_is_reached_by_scrolling(tab, person):
    import_conversations(person, *[conversation(f"Chat {n}", ["Needle", "Ho"]) for n in range(60)])
    tab.click("Search chats")
    tab.dialog.get_by_role("combobox").fill("needle")
    hits = tab.dialog.locator("mark")
    expect(hits.first).to_be_visible()
    hits.nth(29).scroll_into_view_if_needed()
    expect(hits).to_have_count(60)
    expect(tab.button("Show more results")).to_have_count(0)


@pytest.mark.parametrize("arrive_first", [False, True], ids=["after the scroll event", "before it"])
def test_earlier_messages_load_above_without_moving_the_view(blank_tab, person, arrive_first):
    tab = blank_tab.open(f"c/{import_conversations(person, LONG)}")
    expect(tab.text("Text number119.")).to_be_in_viewport()
    if arrive_first:
        tab.page.evaluate("addEventListener('scroll', event => event.stopPropagation(), true)")
    top = tab.scroller.evaluate(
        """view => {
          view.scrollTop = 0;
          const first = view.querySelector("article");
          return { id: first.id, y: first.getBoundingClientRect().y };
        }"""
    )
    expect(tab.page.get_by_role("article").first).not_to_have_attribute("id", top["id"])
    assert abs(tab.page.locator(f"[id='{top['id']}']").bounding_box()["y"] - top["y"]) < 2


def test_older_chats_load_as_the_list_is_scrolled(blank_tab, person):
    import_conversations(person, *[conversation(f"Chat {n}", ["Hi", "Ho"]) for n in range(70)])
    tab = blank_tab.open()
    entries = tab.sidebar.get_by_role("listitem")
    entries.nth(49).scroll_into_view_if_needed()
    expect(entries).to_have_count(70)


def test_the_thread_shows_where_it_was_compacted_and_the_summary(blank_tab, engine, person):
    engine.background = "They talked about the weather."
    chat = person.new_chat()
    person.ask(chat, "My dog is called Biscuit.")
    for _ in range(7):
        person.ask(chat, "Rain again today. " * 100)
    path = f"conversations/{chat}/compactions"
    wait_until(lambda: any(m["summary"] for m in person.call("GET", path)["items"][:1]), pause=0.1)
    tab = blank_tab.open(f"c/{chat}")
    tab.button("Earlier messages were compacted").first.click()
    expect(tab.page.locator(".compaction")).to_contain_text(["They talked about the weather."])
    expect(tab.page.locator(".compaction li").first).to_contain_text("My dog is called Biscuit.")


def test_someone_elses_chat_looks_missing(blank_tab, app):
    tab = blank_tab.open(f"c/{app.admin.new_chat()}")
    expect(tab.text("This chat is not here")).to_be_visible()
