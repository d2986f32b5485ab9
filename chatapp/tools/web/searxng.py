"""Asking the admin's SearXNG. The admin named it, so it may be on the private network.

No guard stands in the way, so no redirect is followed: "!!" in a query makes SearXNG send one to a
stranger's site, which could send the next to a private address.
"""

import asyncio
from contextlib import suppress

import httpx
from pydantic import BaseModel, ValidationError

from chatapp.base.text import storable
from chatapp.conversations.steps import WebSource
from chatapp.tools.errors import ToolError
from chatapp.tools.web.fetching import download

_MAX_URL = 2000
_ADVICE = {
    "answered 403": " Its settings must list json under search.formats.",
    "answered 429": " Its limiter must let Hearth's address pass.",
    "answered 30": " Its address must be the final one, and a query must not use !!.",
}


class EnginesDownError(ToolError):
    """SearXNG works, but the search engines that it asks did not."""


class _Hit(BaseModel):
    url: str | None = None
    title: str | None = None
    content: str | None = None


class _Infobox(BaseModel):
    id: str | None = None  # its address
    infobox: str | None = None  # its title
    content: str | None = None


class _Answer(BaseModel):
    results: list[_Hit]
    infoboxes: list[_Infobox] = []
    unresponsive_engines: list[list[str | None]] = []  # each a name and a cause


async def search(server: str, words: str) -> list[WebSource]:
    base = server.rstrip("/").removesuffix("/search")
    url = httpx.URL(f"{base}/search", params={"q": words, "format": "json"})
    try:
        # Making a transport reads every certificate.
        async with await asyncio.to_thread(httpx.AsyncHTTPTransport) as transport:
            page = await download(transport, str(url), may_redirect=False)
        answer = _Answer.model_validate_json(page.body)
    except ToolError as error:
        advice = next((text for sign, text in _ADVICE.items() if sign in str(error)), "")
        raise ToolError(f"The search service failed. {error}{advice}") from None
    except ValidationError:
        raise ToolError("The search service did not answer as SearXNG does.") from None

    found: dict[str, WebSource] = {}
    for hit in (*answer.results, *answer.infoboxes):
        with suppress(ValidationError):  # such as a magnet link
            address, title, text = (storable(part or "") for part in dict(hit).values())
            source = WebSource(url=address, title=title[:200] or address[:200], text=text)
            if len(address) <= _MAX_URL:
                found.setdefault(address, source)
    if not found and answer.unresponsive_engines:
        down = "; ".join(": ".join(filter(None, engine)) for engine in answer.unresponsive_engines)
        raise EnginesDownError(
            f"The search failed, because search engines did not answer ({down}). Try again later."
        )
    return list(found.values())
