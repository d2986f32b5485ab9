import base64
import re

from playwright.sync_api import expect

from tests.support.app import App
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


def test_a_pasted_photo_is_answered_about_by_the_real_models(tmp_path, visit):
    with App(tmp_path) as app:
        ada = app.create_person("ada")
        tab = visit(app.url, ada).open()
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
