"""Measures the web app in Chromium against a real `hearth up`, for docs/results.md."""

import json
import tempfile
from statistics import median
from typing import Any

from playwright.sync_api import BrowserContext, Page

from benchmarks.browser import workload
from tests.browser.chromium import chromium, sign_in_as
from tests.browser.exports import conversation, import_conversations
from tests.support.app import App, ChatEngine
from tests.support.scripted_engine import Reply

MESSAGES = 2000
OPENINGS = 5
TOKENS = 4000
TOKEN_SECONDS = 0.004

SCRIPT_BYTES = """() => performance.getEntriesByType("resource")
  .filter(({ name }) => name.endsWith(".js"))
  .reduce((sum, { encodedBodySize }) => sum + encodedBodySize, 0)"""

# Until the frame that shows the last reply has been drawn.
TIME_TO_OPEN = """link => new Promise((done, fail) => {
  setTimeout(() => fail(new Error("The chat did not open.")), 30_000);
  const started = performance.now();
  new MutationObserver((_, observer) => {
    if (!document.querySelector(".reply:last-of-type .markdown table")) return;
    observer.disconnect();
    requestAnimationFrame(() => setTimeout(() => done(performance.now() - started)));
  }).observe(document.body, { childList: true, subtree: true });
  link.click();
})"""

REPLY_ENDED = """() => new Promise((done, fail) => {
  setTimeout(() => fail(new Error("The reply did not end.")), 120_000);
  setInterval(() => document.querySelector("[data-status=complete]") && done(), 250);
})"""


def main() -> None:
    with (
        tempfile.TemporaryDirectory(prefix="hearth-browser-") as folder,
        ChatEngine() as engine,
        App(folder, engine_url=engine.url) as app,
        chromium() as browser,
    ):
        print(f"Chromium {browser.version}")
        person = app.create_person("bench")

        def new_profile() -> BrowserContext:
            context: BrowserContext = browser.new_context(base_url=app.url)
            sign_in_as(context, person)
            return context

        with new_profile() as context:
            page = start_page(context)
            print(f"First load: {page.evaluate(SCRIPT_BYTES) / 1000:.1f} KB of compressed script")
            engine.script(Reply(*workload.tokens(TOKENS), delay=TOKEN_SECONDS))
            browser.start_tracing(page=page, categories=["toplevel"])
            stream_reply(page)
            report_streaming(json.loads(browser.stop_tracing())["traceEvents"])

        import_conversations(person, conversation("Long chat", workload.history(MESSAGES)))
        with new_profile() as context:
            times = [time_to_open(context) for _ in range(OPENINGS)]
        print(
            f"Opening {MESSAGES} messages: median {median(times):.0f} ms "
            f"({', '.join(f'{ms:.0f}' for ms in times)})"
        )


def start_page(context: BrowserContext) -> Page:
    page = context.new_page()
    page.goto(".")
    page.get_by_role("button", name="Model:").wait_for()
    return page


def time_to_open(context: BrowserContext) -> float:
    with start_page(context) as page:
        return float(page.get_by_role("link", name="Long chat").evaluate(TIME_TO_OPEN))


def stream_reply(page: Page) -> None:
    page.locator("#composer").fill("How large should the cache be?")
    page.keyboard.press("Enter")
    page.evaluate(REPLY_ENDED)


def report_streaming(events: list[dict[str, Any]]) -> None:
    """Times in a trace are microseconds: `dur` by the clock, `tdur` on the processor."""
    main_threads = {
        (event["pid"], event["tid"])
        for event in events
        if event["name"] == "thread_name" and event["args"]["name"] == "CrRendererMain"
    }
    tasks = [
        event
        for event in events
        if event["name"] == "ThreadControllerImpl::RunTask"
        and (event["pid"], event["tid"]) in main_threads
        and "dur" in event
    ]
    start = min(task["ts"] for task in tasks)
    span = max(task["ts"] for task in tasks) - start + 1
    quarters = [0.0] * 4
    for task in tasks:
        quarters[int(4 * (task["ts"] - start) / span)] += task.get("tdur", 0)
    by_clock, on_processor = (max(t.get(key, 0) for t in tasks) / 1000 for key in ("dur", "tdur"))
    print(f"Streaming {TOKENS} tokens in {span / 1e6:.1f} s:")
    print(f"  longest task {by_clock:.0f} ms ({on_processor:.0f} ms of processor time)")
    print(f"  main thread busy, by quarter: {', '.join(f'{4 * q / span:.0%}' for q in quarters)}")


if __name__ == "__main__":
    main()
