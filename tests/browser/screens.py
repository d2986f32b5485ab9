"""A walk through every screen and state of the app."""

import json

from playwright.sync_api import expect

from tests.browser.exports import conversation
from tests.support.scripted_engine import Fail, Gate, Queued, Reply

ANSWER = r"""<think>
They want the formula, a comparison and some code.
</think>

## Compound interest

Interest is added to the balance, so it **earns interest too**. After \(t\) years at rate \(r\):

\[
A = P \left(1 + \frac{r}{n}\right)^{nt}
\]

| Compounded | After 10 years |
|---|--:|
| Yearly | $1,628.89 |
| Monthly | $1,647.01 |

```python
def balance(principal: float, rate: float, years: int, n: int = 12) -> float:
    # n is the number of periods in a year
    return round(principal * (1 + rate / n) ** (n * years), 2) or print("nothing")
```

- [x] Pick a `rate`
- [ ] Read [more about it](https://example.org)

> Time matters more than the rate."""


def screens(tab, engine, relay, name):
    """Yields the name of each state once it is showing. `name` is an admin who is signed out."""
    tab.open().sign_in(name, "wrong")
    expect(tab.page.get_by_role("alert")).to_be_visible()
    yield "sign-in"
    tab.sign_in(name)
    expect(tab.button("Model: scripted")).to_be_visible()
    yield "new chat"
    tab.click("Temporary chat")
    yield "temporary chat"
    tab.click("Temporary chat")
    yield from _turns(tab, engine)
    yield from _dialogs(tab)
    yield from _settings(tab)

    relay.cut()
    tab.send("And after twenty years?")
    expect(tab.text("Reconnecting")).to_be_visible()
    yield "offline"
    relay.mend()
    expect(tab.text("Sending…")).to_have_count(0)

    tab.click("New project")
    tab.fill("Name", "Savings")
    tab.fill("Instructions", "Use euros, and show the working.")
    yield "new project"
    tab.submit("Create project")
    yield "project"
    tab.settings("Shared links")
    tab.page.goto(tab.dialog.get_by_role("link").get_attribute("href"))
    expect(tab.page.locator(".katex-display")).to_be_visible()
    yield "shared page"


def _turns(tab, engine):
    queue, writing = Gate(), Gate()
    engine.script(Reply(Queued(2), queue, ANSWER[:150], writing, ANSWER[150:]))
    tab.send("How does compound interest work?")
    expect(tab.reply).to_contain_text("in the queue")
    yield "waiting"
    queue.open()
    tab.send("Thanks!")
    expect(tab.button("Take back")).to_be_visible()
    expect(tab.answers).to_contain_text("Compound interest")
    yield "streaming with a queued message"
    tab.click("Take back")
    expect(tab.composer).to_have_value("Thanks!")
    writing.open()
    tab.wait_for_reply()
    expect(tab.page.locator(".katex-display")).to_be_visible()
    expect(tab.page.locator(".hljs-comment")).to_be_visible()
    yield "reply"

    engine.script(Reply("Interest on interest is ", Fail()), *[Reply(Fail())] * 10)
    tab.click("Regenerate")
    tab.wait_for_reply("failed")
    engine.reset()
    yield "failed"
    tab.click("Previous version")
    tab.click("Reasoning")
    tab.click("Edit")
    yield "editing"
    tab.click("Cancel")


def _dialogs(tab):
    for button in ("Details", "Good reply", "Reply settings"):
        tab.click(button)
        expect(tab.dialog).to_be_visible()
        yield button.lower()
        tab.close_dialog()
    tab.click("Save to memory")
    tab.submit("Save")
    tab.click("Chat options")
    yield "menu"
    tab.page.get_by_role("menuitem", name="Share").click()
    tab.click("Create link")
    expect(tab.button("Revoke")).to_be_visible()
    yield "share"
    tab.close_dialog()
    tab.choose("Chat options", "Delete")
    expect(tab.dialog).to_be_visible()
    yield "delete"
    tab.close_dialog()
    tab.click("Search chats")
    tab.dialog.get_by_role("combobox").fill("balance")
    expect(tab.dialog.locator("mark")).to_be_visible()
    yield "search"
    tab.close_dialog()
    tab.page.keyboard.press("Control+/")
    expect(tab.dialog).to_be_visible()
    yield "shortcuts"
    tab.close_dialog()


def _settings(tab):
    tab.settings("Import and export")
    titles = ("Sourdough starter", "Regex for dates", "A week in Lisbon, by tram and on foot")
    chats = json.dumps([conversation(title, ["Hi", "Hello"]) for title in titles]).encode()
    file = {"name": "chats.json", "mimeType": "application/json", "buffer": chats}
    tab.page.get_by_label("Choose a file").set_input_files(file)
    signs = {
        "Import and export": "Import complete",
        "General": "Custom instructions",
        "Memory": "compound interest",
        "Shared links": "Revoke",
        "Account": "Change password",
        "Admin": "Invite someone",
    }
    for section, sign in signs.items():
        tab.settings(section)
        expect(tab.dialog).to_contain_text(sign)
        yield f"settings: {section.lower()}"
    tab.close_dialog()
