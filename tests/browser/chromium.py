"""The system's Chromium, driven by Playwright."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support.app import ROOT

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-gpu"]
WHOLE = ("chromium", "chromium-browser")
# The same engine, without the window and toolbar that cost as much to open as our page does.
SHELL = ("chromium-headless-shell",)


def program(names):
    found = next(filter(None, map(shutil.which, names)), None)
    if not found:
        raise RuntimeError(
            f"{names[0]} is not on PATH. Install it (Debian: apt install {names[0]})."
        )
    return found


def microphone_flags(wav):
    """The file plays once each time that a page opens the microphone."""
    return [
        "--use-fake-ui-for-media-stream",
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-audio-capture={wav}%noloop",
    ]


@contextmanager
def chromium(*flags, names=WHOLE):
    if not (ROOT / "chatapp/static/app/index.html").exists():
        raise RuntimeError("The front end is not built. Run `npm run build` in frontend/.")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program(names), args=[*QUIET, *flags])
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
