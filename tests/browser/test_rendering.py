"""Markdown in a real page. The parser's own cases are in frontend/src/markdown/."""

import re

from playwright.sync_api import expect

from tests.support.scripted_engine import Gate, Reply

MIXED = """<think>
Let me **weigh** this.
</think>

## Result

Some **bold words** and `code`.

| Name | Size |
|------|-----:|
| Ash | 12 |

```python
def add(a, b):
    return a + b
```

Done."""

HOSTILE = (
    '<img src=x onerror="window.struck=1"> [run](javascript:window.struck=1) '
    "![far](https://example.invalid/a.png) <script>window.struck=1</script>"
)

RECORD_FRAMES = """() => {
  window.frames_seen = new Set();
  new MutationObserver(() => frames_seen.add(document.querySelector(".reply")?.textContent ?? ""))
    .observe(document.body, { subtree: true, childList: true, characterData: true });
}"""


def paragraphs(start, count):
    return "".join(f"Paragraph {number}.\n\n" for number in range(start, start + count))


def test_a_reply_streams_with_no_raw_markup_and_its_reasoning_folds_away(tab, engine):
    thinking = Gate()
    engine.script(Reply(*MIXED[:30], thinking, *MIXED[30:], delay=0.02))
    tab.page.evaluate(RECORD_FRAMES)
    tab.send("Show me")
    expect(tab.text("Let me weigh this.")).to_be_visible()
    thinking.open()
    tab.wait_for_reply()

    frames = tab.page.evaluate("[...frames_seen]")
    assert len(frames) > 3
    assert [frame for frame in frames if re.search(r"[<`|#*]|--", frame)] == []
    expect(tab.reply.get_by_role("cell")).to_have_text(["Ash", "12"])
    expect(tab.reply.locator(".hljs-keyword")).to_have_text(["def", "return"])
    expect(tab.text("Let me weigh this.")).to_have_count(0)
    tab.click("Reasoning")
    expect(tab.text("Let me weigh this.")).to_be_visible()

    tab.click("Copy code")
    expect(tab.button("Copy code")).to_have_text("Copied")
    assert tab.page.evaluate("navigator.clipboard.readText()") == "def add(a, b):\n    return a + b"
    tab.click("Copy", tab.reply)
    expect(tab.button("Copied")).to_be_visible()
    assert tab.page.evaluate("navigator.clipboard.readText()").startswith("## Result")


def test_maths_is_typeset_and_prices_are_not(tab, engine):
    prices = "It costs $5 and the other $10"
    engine.script(f"{prices}\n\n\\( p^* \\) and 设$x=5$，\n\\[\n\\vec{{v}} = \\sqrt{{2}}\n\\]")
    tab.ask("Sums")
    expect(tab.reply.locator("annotation")).to_have_text(["p^*", "x=5", r"\vec{v} = \sqrt{2}"])
    expect(tab.reply.locator(".katex-display")).to_be_visible()
    expect(tab.answers.locator("p").first).to_have_text(prices)


def test_markup_in_a_reply_message_title_or_file_name_is_inert(tab, engine):
    engine.script(HOSTILE)
    tab.ask(HOSTILE)
    expect(tab.questions).to_have_text(HOSTILE)
    expect(tab.answers).to_contain_text("<img src=x onerror=")
    expect(tab.sidebar).to_contain_text("<img src=x")
    expect(tab.answers.locator("a")).to_have_text(["Image: far"])
    tab.settings("Import and export")
    file = {"name": "<img src=x>.json", "mimeType": "application/json", "buffer": b"{"}
    tab.page.get_by_label("Choose a file").set_input_files(file)
    expect(tab.dialog).to_contain_text("<img src=x>.json")
    expect(tab.page.locator("img:not([src*=logo]), body script")).to_have_count(0)
    assert tab.page.evaluate("window.struck") is None


def test_the_view_follows_a_reply_until_the_reader_scrolls_up(tab, engine):
    first, second = Gate(), Gate()
    engine.script(Reply(paragraphs(0, 40), first, paragraphs(40, 40), second, paragraphs(80, 40)))
    tab.send("Write a lot")
    expect(tab.text("Paragraph 39.")).to_be_in_viewport()
    finished_block = tab.text("Paragraph 5.").element_handle()

    tab.scroller.evaluate("view => view.scrollBy(0, -400)")
    expect(tab.button("Scroll to the end")).to_be_visible()
    place = tab.scroller.evaluate("view => view.scrollTop")
    first.open()
    expect(tab.text("Paragraph 79.")).to_be_visible()
    assert tab.scroller.evaluate("view => view.scrollTop") == place

    tab.click("Scroll to the end")
    second.open()
    expect(tab.text("Paragraph 119.")).to_be_in_viewport()
    tab.wait_for_reply()
    assert finished_block.evaluate("block => block.isConnected")
