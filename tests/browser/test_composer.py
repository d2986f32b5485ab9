from playwright.sync_api import expect

from tests.support.scripted_engine import wait_until


def test_enter_that_confirms_a_candidate_does_not_send(tab):
    tab.composer.fill("にほん")
    for event in ({"isComposing": True}, {"keyCode": 229}):
        tab.composer.dispatch_event("keydown", {"key": "Enter"} | event)
        expect(tab.composer).to_have_value("にほん")
    tab.composer.press("Shift+Enter")
    expect(tab.composer).to_have_value("にほん\n")
    tab.composer.dispatch_event("keydown", {"key": "Enter"})
    expect(tab.questions).to_have_text(["にほん"])


def test_each_chat_keeps_its_draft_through_a_reload(tab):
    tab.ask("Hello")
    chat = tab.chat_id
    tab.composer.fill("Half a thought")
    tab.open()
    expect(tab.composer).to_have_value("")
    tab.composer.fill("Something new")
    tab.open(f"c/{chat}")
    expect(tab.composer).to_have_value("Half a thought")
    tab.page.get_by_role("link", name="New chat").click()
    expect(tab.composer).to_have_value("Something new")


def test_a_paste_larger_than_the_context_is_refused_with_the_limit_and_kept(tab, person):
    paste = "word " * 5000
    tab.send(paste)
    expect(tab.page.get_by_role("alert")).to_contain_text("tokens")
    expect(tab.composer).to_have_value(paste)
    wait_until(lambda: not person.call("GET", "conversations")["items"])
    tab.page.reload()
    expect(tab.composer).to_have_value(paste)
    tab.ask("Something shorter")


def test_opening_a_chat_and_starting_to_type_warm_the_cache(app, person, visit, engine):
    chat = person.new_chat()
    person.ask(chat, "Warm me")
    tab = visit(app.url, person)
    with tab.page.expect_response("**/warm"):
        tab.open(f"c/{chat}")
    wait_until(lambda: any(body.get("max_tokens") == 0 for body in engine.idle_work))
    with tab.page.expect_response("**/warm"):
        tab.composer.press("a")


def test_on_a_phone_enter_is_a_new_line_and_the_sidebar_is_a_drawer(app, person, visit):
    phone = {"viewport": {"width": 375, "height": 700}, "is_mobile": True, "has_touch": True}
    tab = visit(app.url, person, **phone).open()
    tab.send("Line one")
    expect(tab.composer).to_have_value("Line one\n")
    tab.click("Send")
    tab.wait_for_reply()
    expect(tab.sidebar).to_be_hidden()
    tab.click("Open sidebar")
    tab.sidebar.get_by_role("link", name="New chat").click()
    expect(tab.sidebar).to_be_hidden()
