"""A long file is proofread: its progress, Stop, Continue, and the files to download."""

import re

from playwright.sync_api import expect

from tests.browser.test_files import attach, expect_read
from tests.chatapp.knowledge.test_rewriting import TEXT, translating
from tests.support.scripted_engine import Gate, Reply


def downloaded(tab, name):
    with tab.page.expect_download() as download:
        tab.reply.get_by_role("link", name=name).click()
    return download.value.path().read_text()


def test_a_proofreading_shows_its_progress_and_survives_stop(tab, engine, monkeypatch):
    def corrected(text):
        return text.replace("teh", "the")

    monkeypatch.setattr(engine, "default", engine.default)
    engine.plan = {"read": "rewrite"}
    translating(engine, corrected, item_29=Reply(Gate()))
    attach(tab, {"terms.md": TEXT.encode()})
    expect_read(tab, "terms.md")
    tab.send("Proofread this.")
    expect(tab.reply).to_contain_text(re.compile(r"Rewriting terms\.md, part (\d+) of \1"))
    expect(tab.reply.get_by_role("progressbar")).to_be_visible()

    tab.click("Stop")
    expect(tab.reply).to_contain_text("Rewrote only the beginning of")
    assert downloaded(tab, "terms (partial).md").startswith(corrected(TEXT[:1000]))

    translating(engine, corrected)
    tab.click("Continue")
    expect(tab.reply).to_contain_text("made 30 changes")
    assert downloaded(tab, "terms (rewritten).md") == corrected(TEXT)
    expect(tab.reply.get_by_role("link", name="partial")).to_have_count(0)
