"""The system's Chromium, driven by Playwright."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support.app import ROOT

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-gpu"]


@contextmanager
def chromium():
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
    if not program:
        raise RuntimeError("Chromium is not on PATH. Install it (Debian: apt install chromium).")
    if not (ROOT / "chatapp/static/app/index.html").exists():
        raise RuntimeError("The front end is not built. Run `npm run build` in frontend/.")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=QUIET)
        try:
            yield browser
        finally:
            browser.close()


def sign_in_as(context, person):
    """Give a browser context the session of an `Api` client."""
    context.add_cookies(
        [
            {"name": c.name, "value": c.value, "domain": c.domain, "path": c.path}
            for c in person.cookies.jar
        ]
    )
