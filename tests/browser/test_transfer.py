from playwright.sync_api import expect

from tests.chatapp.transfer.exports import zipped
from tests.chatapp.transfer.test_parts import ZIP


def test_an_import_says_what_it_lacks_and_its_pictures_show(tab):
    tab.settings("Import and export")
    file = {"name": "chatgpt.zip", "mimeType": "application/zip", "buffer": zipped(ZIP)}
    tab.page.get_by_label("Choose a file").set_input_files(file)
    expect(tab.dialog.get_by_role("status")).to_have_text("Imported, but not everything")
    expect(tab.dialog).to_contain_text("Files added3Not importedFiles1“cat.svg” was not imported.")
    tab.close_dialog()

    tab.sidebar.get_by_role("link", name="Title c1").click()
    expect(tab.reply.get_by_role("img", name="drawn.png")).to_have_js_property("naturalWidth", 48)
    expect(tab.reply).to_contain_text("[File not imported: cat.svg]")
    expect(tab.page.get_by_role("link", name="notes.txt")).to_be_visible()
