"""One new installation with its own engine, and no script behind any answer."""

import base64
import re

import pytest
from playwright.sync_api import expect

from retrieval.support.entailment import DEFAULT_MODEL as CITATION_MODEL
from tests.browser.axe import assert_accessible
from tests.browser.test_files import MANUAL, attach, card, source
from tests.chatapp.knowledge.library import QUESTION, WARRANTY
from tests.support.app import PASSWORD, App
from tests.support.pictures import claiming, disc, photo

PASTE = """(box, encoded) => {
    const bytes = Uint8Array.from(atob(encoded), (character) => character.charCodeAt(0));
    const clipboardData = new DataTransfer();
    clipboardData.items.add(new File([bytes], "sign.jpg", { type: "image/jpeg" }));
    const options = { clipboardData, bubbles: true, cancelable: true };
    box.dispatchEvent(new ClipboardEvent("paste", options));
}"""
LOADING = 200_000  # milliseconds; a first image loads three models


def paste(tab, data):
    tab.composer.evaluate(PASTE, base64.b64encode(data).decode())


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    with App(tmp_path_factory.mktemp("real"), citation_model=CITATION_MODEL) as app:
        yield app


def test_the_first_admin_signs_in_and_gets_an_answer_from_the_real_model(app, visit):
    tab = visit(app.url).open()
    expect(tab.text("open the one-time link")).to_be_visible()

    tab.page.goto(app.setup_link)
    tab.fill("Username", "ada")
    tab.fill("Password", PASSWORD)
    tab.click("Create account")
    with tab.page.expect_event("load"):
        tab.choose("Account: ada", "Sign out")
    tab.sign_in("ada")

    tab.click("Reply settings")
    tab.fill("Temperature", "0")
    tab.fill("Longest reply, in tokens", "24")
    tab.submit("Save")
    tab.ask("What is the capital of France?")
    expect(tab.answers).to_contain_text("Paris")

    tab.page.wait_for_url("**/c/*")
    tab.page.reload()
    expect(tab.answers).to_contain_text("Paris")
    tab.click("Details")
    expect(tab.dialog).to_contain_text(re.compile(r"SmolLM2-135M.*Reply tokens[1-9]"))

    tab.page.goto(app.setup_link)
    expect(tab.text("This link does not work")).to_be_visible()


def test_the_real_model_answers_from_a_pdf_and_the_citation_opens_it(app, name, visit):
    tab = visit(app.url, app.create_person(name)).open()
    tab.click("Reply settings")
    tab.fill("Temperature", "0")
    tab.fill("Longest reply, in tokens", "40")
    tab.submit("Save")
    attach(tab, {"Pump manual.pdf": MANUAL})
    expect(card(tab, "Pump manual.pdf")).to_contain_text("2 pages")
    tab.ask(QUESTION)
    expect(tab.answers).to_contain_text("37")
    expect(source(tab)).to_have_text("Pump manual.pdfp. 2", timeout=LOADING)
    assert_accessible(tab)

    source(tab).click()
    expect(tab.dialog.locator("mark")).to_have_text(WARRANTY)
    expect(tab.dialog).to_contain_text("Page 2")
    assert_accessible(tab)
    with tab.page.context.expect_event("response", lambda r: "/content" in r.url) as opened:
        (link := tab.dialog.get_by_role("link", name="Open the original")).click()
    assert opened.value.headers["content-type"] == "application/pdf"
    assert link.get_attribute("href").endswith("#page=2")
    assert tab.page.request.get(opened.value.url).body() == MANUAL


def test_a_pasted_photo_is_answered_about_by_the_real_models(app, name, visit):
    tab = visit(app.url, app.create_person(name)).open()
    tab.click("Reply settings")
    tab.fill("Temperature", "0")
    tab.fill("Longest reply, in tokens", "100")
    tab.submit("Save")

    tab.composer.fill("What colour is the circle in the image?")
    paste(tab, claiming(9000, 9000))
    expect(tab.text("at most 64 megapixels")).to_be_visible()
    tab.click("Remove sign.jpg")
    expect(tab.composer).to_have_value("What colour is the circle in the image?")

    # The model names red at once. Green comes late, and on some processors not at all.
    assert not app.files_with(" red ")
    paste(tab, photo(disc("red", (640, 480))))
    progress = tab.text(re.compile("Loading the vision model|Looking at the image"))
    expect(progress).to_be_visible(timeout=LOADING)
    tab.composer.press("Enter")
    expect(tab.reply).to_have_attribute("data-status", "complete", timeout=LOADING)
    # It is in the description. Whether the tiny chat model repeats it may vary by processor.
    assert app.files_with(" red ")
    expect(tab.answers).not_to_be_empty()

    tab.page.reload()
    tab.click("sign.jpg")
    shown = tab.dialog.get_by_role("img", name="sign.jpg")
    expect(shown).to_have_js_property("naturalWidth", 640)
