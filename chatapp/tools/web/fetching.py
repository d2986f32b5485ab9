"""A bounded download, and its text."""

import asyncio
import zlib
from collections import Counter
from contextlib import closing
from dataclasses import dataclass

import httpx

from chatapp.knowledge import copies
from chatapp.tools.errors import ToolError, cause_of
from retrieval.reading import Block, UnreadableError, read, read_html
from retrieval.reading.omissions import Omitted, in_words

MAX_BYTES = 5_000_000
MAX_REDIRECTS = 5
SECONDS = 15
_CONNECT_SECONDS = 5
_MAX_TEXT = 200_000  # characters
_HEADERS = {"User-Agent": "Mozilla/5.0 (compatible; Hearth)", "Accept-Encoding": "gzip"}


@dataclass(frozen=True)
class Download:
    url: str  # after redirects
    media_type: str
    charset: str | None
    body: bytes


async def download(
    transport: httpx.AsyncBaseTransport, url: str, *, may_redirect: bool = True
) -> Download:
    """No cookie, credential or proxy is used. Each redirect goes through the transport anew."""
    try:
        async with asyncio.timeout(SECONDS):
            return await _follow(transport, httpx.URL(url), may_redirect)
    except httpx.ConnectTimeout:
        raise ToolError(f"The server took no connection in {_CONNECT_SECONDS} seconds.") from None
    except (TimeoutError, httpx.TimeoutException):
        raise ToolError(f"The server did not answer within {SECONDS} seconds.") from None
    except (httpx.InvalidURL, UnicodeError):
        raise ToolError("That is not a valid web address.") from None
    except (httpx.HTTPError, OSError, zlib.error) as error:
        raise ToolError(f"The server could not be read: {cause_of(error)}.") from None


def blocks_of(page: Download) -> tuple[list[Block], str]:
    """Blocks. The text of a web page or of any readable document, and what that text lacks."""
    kept: list[Block] = []
    size = 0
    omissions: Counter[Omitted] = Counter()
    try:
        if "html" in page.media_type:
            kept = list(read_html(page.body, page.charset, omissions))
            del omissions[Omitted.NAVIGATION], omissions[Omitted.PICTURE]  # every page has those
            return kept, in_words(omissions)
        with copies.folder() as folder:
            (folder / "file").write_bytes(page.body)
            name = httpx.URL(page.url).path
            with closing(read(folder / "file", name=name, omissions=omissions)) as blocks:
                while size < _MAX_TEXT and (block := next(blocks, None)):
                    kept.append(block)
                    size += len(block.text)
    except UnreadableError as error:
        raise ToolError(str(error)) from None
    return kept, in_words(omissions) if size < _MAX_TEXT else "Only its beginning was read."


async def _follow(
    transport: httpx.AsyncBaseTransport, url: httpx.URL, may_redirect: bool
) -> Download:
    for _ in range(MAX_REDIRECTS + 1):
        if url.scheme not in ("http", "https") or not url.host or not 0 < (url.port or 80) < 65536:
            raise ToolError(
                "Only a whole address that begins with http:// or https:// can be read."
            )
        timeout = httpx.Timeout(SECONDS, connect=_CONNECT_SECONDS).as_dict()
        request = httpx.Request("GET", url, headers=_HEADERS, extensions={"timeout": timeout})
        response = await transport.handle_async_request(request)
        try:
            if response.has_redirect_location and may_redirect:
                url = url.join(response.headers["location"])
            elif response.is_success:
                media_type = response.headers.get("content-type", "").partition(";")[0].lower()
                shown = str(url.copy_with(userinfo=b""))
                return Download(shown, media_type, response.charset_encoding, await _body(response))
            else:
                phrase = httpx.codes.get_reason_phrase(response.status_code)
                raise ToolError(f"The server answered {response.status_code} {phrase}.")
        finally:
            await response.aclose()
    raise ToolError(f"The address redirects more than {MAX_REDIRECTS} times.")


async def _body(response: httpx.Response) -> bytes:
    """httpx would unpack a small download into any size."""
    is_packed = response.headers.get("content-encoding", "").lower() == "gzip"
    unpacker, body = zlib.decompressobj(zlib.MAX_WBITS | 16), bytearray()
    async for piece in response.aiter_raw():
        body += unpacker.decompress(piece, MAX_BYTES + 1) if is_packed else piece
        if max(len(body), response.num_bytes_downloaded) > MAX_BYTES:
            raise ToolError(f"The page is larger than {MAX_BYTES // 1_000_000} MB.")
    return bytes(body)
