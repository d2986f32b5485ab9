"""One browser tab, operated as a person would: by roles and labels."""

from playwright.sync_api import expect

from tests.support.app import PASSWORD


class Tab:
    def __init__(self, page, url):
        self.page = page
        self.url = url
        self.composer = page.get_by_role("textbox", name="Message", exact=True)
        self.questions = page.locator(".message.user .bubble p")
        self.answers = page.locator(".message.reply > .markdown")
        self.reply = page.get_by_role("article", name="Hearth").last
        self.sidebar = page.get_by_role("navigation", name="Chats")
        self.dialog = page.get_by_role("dialog").last
        self.scroller = page.get_by_role("region", name="Messages")

    def open(self, path=""):
        self.page.goto(self.url + path)
        return self

    def new_chat(self):
        self.sidebar.get_by_role("link", name="New chat").click()
        expect(self.questions).to_have_count(0)

    @property
    def chat_id(self):
        self.page.wait_for_url("**/c/*")
        return self.page.url.rpartition("/")[2]

    def button(self, name, within=None):
        return (within or self.page).get_by_role("button", name=name, exact=True)

    def click(self, name, within=None):
        self.button(name, within).last.click()

    def fill(self, label, text):
        self.page.get_by_label(label, exact=True).fill(text)

    def text(self, words):
        return self.page.get_by_text(words).and_(self.page.locator(":not([aria-live])"))

    def sign_in(self, name, password=PASSWORD):
        self.fill("Username", name)
        self.fill("Password", password)
        self.click("Sign in")

    def send(self, text):
        self.composer.fill(text)
        self.composer.press("Enter")

    def ask(self, text):
        """Send a message and wait for its reply to end."""
        self.send(text)
        expect(self.page.locator(".message.user:not(.pending)").last).to_contain_text(text[:50])
        self.wait_for_reply()

    def wait_for_reply(self, status="complete"):
        expect(self.reply).to_have_attribute("data-status", status)

    def edit(self, index, text):
        self.button("Edit").nth(index).click()
        self.fill("Edit message", text)
        self.page.keyboard.press("Enter")
        expect(self.questions.last).to_have_text(text)

    def choose(self, menu, item):
        self.page.get_by_role("button", name=menu).click()
        self.page.get_by_role("menuitem", name=item, exact=True).click()

    def submit(self, action):
        """Press a dialog's button, and wait for that dialog to close."""
        expect(self.button(action, self.dialog)).to_be_visible()
        dialogs = self.page.locator("dialog")
        count = dialogs.count()
        self.click(action, self.dialog)
        expect(dialogs).not_to_have_count(count)

    def settings(self, section):
        if not self.page.locator("dialog").count():
            expect(self.composer).to_be_visible()
            self.page.keyboard.press("Control+,")
        self.page.get_by_role("tab", name=section).click()

    def close_dialog(self):
        self.submit("Close")
