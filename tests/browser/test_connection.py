"""A reply is never lost or repeated, whatever happens to the page or the network."""

from playwright.sync_api import expect

from tests.browser.tab import Tab
from tests.support.scripted_engine import Gate, Reply, wait_until

WORDS = [f"w{number}🔥 " for number in range(150)]


def upto(count):
    return "".join(WORDS[:count]).strip()


def reply_in_three_parts(engine):
    first, second = Gate(), Gate()
    engine.script(Reply(*WORDS[:50], first, *WORDS[50:100], second, *WORDS[100:], delay=0.005))
    return first, second


def test_a_reload_and_a_second_tab_mid_reply_show_no_gap_or_repeat(tab, engine):
    first, _ = reply_in_three_parts(engine)
    tab.send("Go")
    expect(tab.answers).to_have_text(upto(50))
    other = Tab(tab.page.context.new_page(), tab.url)
    first.open()
    tab.page.reload()
    other.open(f"c/{tab.chat_id}")
    for each in (tab, other):
        expect(each.answers).to_have_text(upto(100))
    other.click("Stop")
    tab.wait_for_reply("stopped")

    other.send("From the other tab")
    expect(tab.questions).to_have_text(["Go", "From the other tab"])
    expect(tab.answers).to_have_text([upto(100), "Hello from the scripted engine."])


def test_a_lost_network_is_named_and_everything_carries_on(relay, visit, person, engine):
    first, second = reply_in_three_parts(engine)
    tab = visit(relay.url, person).open()
    tab.send("Go")
    expect(tab.answers).to_have_text(upto(50))
    relay.cut()
    expect(tab.text("Reconnecting")).to_be_visible()
    first.open()
    second.wait_reached()
    tab.send("Written offline")
    expect(tab.text("Sending…")).to_be_visible()

    relay.mend()
    expect(tab.answers).to_have_text(upto(100))
    second.open()
    expect(tab.answers).to_have_text([upto(150), "Hello from the scripted engine."])
    expect(tab.text("Reconnecting")).to_have_count(0)


def test_dialogs_open_offline_once_any_has_been_fetched(tab):
    tab.settings("General")
    tab.close_dialog()
    tab.page.context.set_offline(True)
    tab.click("Search chats")
    expect(tab.dialog).to_contain_text("You have no chats yet.")


def test_a_temporary_reply_goes_on_after_a_lost_network(relay, visit, person, engine):
    first, second = reply_in_three_parts(engine)
    tab = visit(relay.url, person).open("temporary")
    tab.send("Go")
    expect(tab.answers).to_have_text(upto(50))
    relay.cut()
    wait_until(lambda: engine.disconnects)
    first.open()
    second.open()
    relay.mend()
    expect(tab.answers).to_have_text(upto(150))


def test_a_send_that_arrives_twice_makes_one_message(relay, visit, person):
    tab = visit(relay.url, person).open()
    tab.ask("Before")
    chat = tab.chat_id
    relay.loses_answers_from = b"/messages HTTP"
    tab.send("Only once")
    wait_until(lambda: "Only once" in person.thread(chat))
    with tab.page.expect_response("**/messages"):  # Chromium may try again before the reload
        relay.cut()
        relay.mend()
        tab.page.reload()
    expect(tab.questions).to_have_text(["Before", "Only once"])
    assert person.thread(chat).count("Only once") == 1


def test_a_send_whose_answer_breaks_off_is_not_taken_for_refused(tab, person):
    expect(tab.composer).to_be_visible()
    tab.page.evaluate("""() => {
        const whole = window.fetch;
        window.fetch = async (request) => {
            const response = await whole(request);
            if (!request.url.endsWith("/messages")) return response;
            window.fetch = whole;
            const start = (body) => body.error(new TypeError("network error"));
            return new Response(new ReadableStream({ start }), response);
        };
    }""")
    tab.ask("Only once")
    expect(tab.composer).to_have_value("")
    assert person.thread(tab.chat_id) == ["Only once", "Hello from the scripted engine."]


def test_a_proxy_that_drops_upgrade_is_named_and_chat_still_works(relay, visit, person, engine):
    relay.drops_upgrade = True
    engine.script(Reply("Still here ", Gate()))
    tab = visit(relay.url, person).open()
    expect(tab.text("dropping the Upgrade header")).to_be_visible()
    tab.send("Hello")
    expect(tab.answers).to_have_text("Still here")
    tab.click("Stop")
    tab.wait_for_reply("stopped")


def test_text_typed_while_a_first_message_travels_stays_in_the_composer(relay, visit, person):
    tab = visit(relay.url, person).open()
    expect(tab.composer).to_be_visible()
    relay.cut()
    tab.send("First")
    tab.composer.fill("And then")
    relay.mend()
    tab.wait_for_reply()
    expect(tab.composer).to_have_value("And then")
