"""Browser profiles that pass from test to test, so that scripts are fetched and compiled once."""

from collections import defaultdict
from pathlib import Path
from urllib.parse import urlsplit

from tests.support.scripted_engine import DEADLINE

LAG = Path(__file__).with_name("lag.js")


class Profiles:
    """A profile keeps only its caches."""

    def __init__(self, browser, lag):
        self._faults = []
        self._browser, self._lag = browser, lag
        self._free = defaultdict(list)  # by their options
        self._taken = []

    def new_page(self, url, **options):
        """A page in a profile of its own, with no cookie and nothing stored for `url`."""
        free = self._free[repr(options)]
        context = free.pop() if free else self._new_context(options)
        self._taken.append((free, context))
        context.set_offline(False)
        context.clear_cookies()
        page = context.new_page()
        address = urlsplit(url)
        stored = {"origin": f"{address.scheme}://{address.netloc}", "storageTypes": "local_storage"}
        context.new_cdp_session(page).send("Storage.clearDataForOrigin", stored)
        return page

    def close_pages(self):
        """Returns their faults: script errors, and requests to elsewhere."""
        while self._taken:
            free, context = self._taken.pop()
            for page in context.pages:
                page.close()
            free.append(context)
        faults, self._faults = self._faults, []
        return faults

    def _new_context(self, options):
        context = self._browser.new_context(reduced_motion="reduce", **options)
        context.set_default_timeout(DEADLINE * 1000)
        context.grant_permissions(["clipboard-read", "clipboard-write"])
        context.on("weberror", lambda error: self._faults.append(error.error.stack))
        context.on("request", self._on_request)
        context.on("console", self._on_console)
        if self._lag:
            context.add_init_script(f"({LAG.read_text()})({self._lag})")
        return context

    def _on_request(self, request):
        if urlsplit(request.url).hostname != "127.0.0.1":
            self._faults.append(f"A request to {request.url}")

    def _on_console(self, message):
        if "Content Security Policy" in message.text:
            self._faults.append(message.text)
