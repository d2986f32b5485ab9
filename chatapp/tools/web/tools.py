import asyncio
import html
import re
from contextlib import suppress

import httpx

from chatapp.base.text import storable
from chatapp.conversations.steps import WebSource
from chatapp.tools.errors import ToolError
from chatapp.tools.tool import URL, Arguments, Tool, ToolContext, ToolOutput, function_of_one
from chatapp.tools.web import fetching, searxng
from chatapp.tools.web.addresses import Exceptions, SsrfGuard
from chatapp.tools.web.excerpts import excerpt, pieces_of
from retrieval.reading.encodings import decode
from retrieval.reading.formats.html import declared_encoding

MAX_QUERY = 300  # characters
_RESULTS = 4
_TIMEOUT_SECONDS = 6  # for a result's page
_TITLE = re.compile(r"<title[^>]{0,200}>([^<]{1,1000})", re.IGNORECASE)


class PageReader(Tool):
    function = function_of_one("read_page", "Read a web page.", "url", "Its whole address")
    title = "Read a page"
    summary = "Give its address in your message"
    purpose = "Reads the web page at a given address, to say what is on it"

    def __init__(self, exceptions: Exceptions) -> None:
        self._exceptions = exceptions

    async def run(self, arguments: Arguments, context: ToolContext) -> ToolOutput:
        question = URL.sub("", context.question)
        return ToolOutput("", sources=[await self.read(arguments["url"], question, context.room)])

    def needs_approval(self, arguments: Arguments, context: ToolContext) -> bool:
        """A page could talk the model into an address that carries the chat away."""
        found = [source.url for step in context.earlier for source in step.sources]
        return arguments["url"] not in [*_addresses(context.question), *found]

    def is_called_for(self, context: ToolContext) -> bool:
        return bool(_addresses(context.question))

    def arguments_in(self, context: ToolContext) -> Arguments | None:
        return next(({"url": url} for url in _addresses(context.question)), None)

    async def read(
        self, url: str, question: str, room: int, seconds: float | None = None
    ) -> WebSource:
        """`seconds` bounds fetching and parsing it."""
        async with asyncio.timeout(seconds):
            async with await asyncio.to_thread(SsrfGuard, self._exceptions) as guard:
                page = await fetching.download(guard, url.strip())
            blocks, lack = await asyncio.to_thread(fetching.blocks_of, page)
            pieces = await asyncio.to_thread(pieces_of, blocks)
        note = lack and f"({lack})\n"
        text = await asyncio.to_thread(excerpt, pieces, question, room - len(note))
        if not text:
            raise ToolError("The page has no text. It may need JavaScript.")
        return WebSource(title=_title(page), url=page.url, text=storable(note + text))


class Search(Tool):
    function = function_of_one(
        "web_search", "Search the web for facts and news.", "query", "A few search words"
    )
    title = "Web search"
    summary = "Answer with sources"
    sends_out = True
    purpose = "Searches the web for news and current facts"
    examples = (
        "Search the web for this.",
        "Look it up online and give me sources.",
        "What is the latest news?",
        "What will the weather be tomorrow?",
        "Who won yesterday's match?",
        "What is the current price or exchange rate?",
        "Who is the prime minister now?",
        "Which is the newest version, and when was it released?",
        "What are the opening hours of the museum this week?",
    )

    def __init__(self, server: str, reader: PageReader | None) -> None:
        self._server, self._reader = server, reader

    async def run(self, arguments: Arguments, context: ToolContext) -> ToolOutput:
        words = " ".join(arguments["query"].split())
        if not 0 < len(words) <= MAX_QUERY:
            raise ToolError(f"A query needs between 1 and {MAX_QUERY} characters.")
        if not (hits := (await searxng.search(self._server, words))[:_RESULTS]):
            raise ToolError("The search found nothing. Try other words.")
        room = context.room // len(hits)
        sources = await asyncio.gather(*(self._filled(hit, words, room) for hit in hits))
        return ToolOutput("", sources=sources)

    def arguments_in(self, context: ToolContext) -> Arguments | None:
        """A later message may lean on what came before, so the model words that one."""
        is_a_query = context.is_first and context.chosen_tool == self.name
        fits = len(context.question) <= MAX_QUERY
        return {"query": context.question} if is_a_query and fits else None

    async def _filled(self, hit: WebSource, words: str, room: int) -> WebSource:
        text = hit.text or hit.title
        if self._reader:
            with suppress(ToolError, TimeoutError):  # the snippet will do
                text = (await self._reader.read(hit.url, words, room, _TIMEOUT_SECONDS)).text
        return hit.model_copy(update={"text": text[:room]})


def _addresses(text: str) -> list[str]:
    return [url.rstrip(".,;:!?'’”]*`") for url in URL.findall(text)]


def _title(page: fetching.Download) -> str:
    head = page.body[:100_000] if "html" in page.media_type else b""
    text = decode(head, page.charset or declared_encoding(head[:4096]))
    title = " ".join(html.unescape(found[1]).split()) if (found := _TITLE.search(text)) else ""
    return storable(title[:200]) if title and "\ufffd" not in title else httpx.URL(page.url).host
