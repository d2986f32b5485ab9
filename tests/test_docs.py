"""The manual's links lead somewhere, and so does each mention of a page in the source."""

import os
import re
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

from markdown_it import MarkdownIt

from bootstrap import ROOT

INDEX = ROOT / "docs/README.md"
PAGES = sorted((ROOT / "docs").rglob("*.md"))
SOURCES = (".py", ".ts", ".tsx", ".cpp", ".h", ".html", ".toml", ".txt", ".yaml", ".yml", ".conf")
NOT_SOURCE = ("node_modules", "build", "dist", "shared")


@cache
def parse(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def links(page):
    inline = [child for token in parse(page) for child in token.children or ()]
    targets = [token.attrGet("href") or token.attrGet("src") for token in inline]
    return [target for target in targets if target and not urlsplit(target).scheme]


def anchors(page):
    """As GitHub makes them from the headings."""
    tokens = parse(page)
    headings = [tokens[at + 1].content for at, t in enumerate(tokens) if t.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target.resolve()))


def source_files():
    for folder, folders, names in os.walk(ROOT):
        folders[:] = [name for name in folders if name[0] != "." and name not in NOT_SOURCE]
        for name in names:
            # The front end's tests have made-up paths in their sample Markdown.
            if name.endswith((*SOURCES, "Dockerfile")) and ".test." not in name:
                yield Path(folder, name)


def test_every_relative_link_and_anchor_resolves():
    pages = [ROOT / "README.md", ROOT / "CHANGELOG.md", *PAGES]
    found = [(link, page) for page in pages for link in links(page)]
    assert found
    assert [pair for pair in found if not resolves(*pair)] == []


def test_the_index_lists_every_page():
    listed = {INDEX.parent / link for link in links(INDEX)}
    assert set(PAGES) - listed == {INDEX}


def test_every_page_that_the_source_names_exists():
    found = [
        (link, file)
        for file in source_files()
        for link in re.findall(r"\bdocs/[\w/-]+\.md(?:#[\w-]+)?", file.read_text(errors="replace"))
    ]
    assert found
    assert [(link, file) for link, file in found if not resolves(link, ROOT / "README.md")] == []
