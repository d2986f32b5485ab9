"""The guard meets only a stub resolver and transport, or a server of this test's own."""

import gzip
import json

import httpx
import pytest

from chatapp.tools.errors import ToolError
from chatapp.tools.web import searxng
from chatapp.tools.web.addresses import Exceptions, SsrfGuard
from chatapp.tools.web.fetching import MAX_BYTES, download
from chatapp.tools.web.tools import PageReader
from tests.chatapp.knowledge.library import workbook
from tests.support.tool_servers import closed_port, web_site

PUBLIC = "93.184.216.34"


class Network:
    """Nothing here opens a socket. A name gets its next answer each time it is resolved."""

    def __init__(self, names, redirect=None, allowed=()):
        self.names, self.redirect, self.reached = names, redirect, []
        self.guard = SsrfGuard(
            Exceptions.parse(allowed), self.resolve, httpx.MockTransport(self.serve)
        )

    async def resolve(self, host):
        return self.names[host].pop(0).split() if host in self.names else [host]

    def serve(self, request):
        self.reached.append(request)
        if self.redirect:
            return httpx.Response(302, headers={"location": self.redirect})
        return httpx.Response(200, stream=httpx.ByteStream(b"page"))


@pytest.fixture
def site():
    with web_site() as running:
        yield running


async def read(site, path, question="", room=2000):
    return await PageReader(Exceptions.parse(["127.0.0.1"])).read(site.url + path, question, room)


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "0.0.0.0", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.1.1"),
        *("100.64.0.1", "224.0.0.1", "::1", "::", "fe80::1", "fd00::1", "fec0::1", "ff0e::1"),
        *("::ffff:10.0.0.1", "::10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::", f"{PUBLIC} 10.0.0.1"),
    ],
)
async def test_a_name_that_leads_to_a_private_address_is_never_connected_to(address):
    network = Network({"site.test": [address]})
    with pytest.raises(ToolError, match="private address"):
        await download(network.guard, "http://site.test/")
    assert network.reached == []


@pytest.mark.parametrize(
    ("location", "cause"),
    [
        ("http://10.0.0.1/", "private address"),
        ("http://[::ffff:10.0.0.1]/", "private address"),
        ("/again", "private address"),  # by now the same name resolves elsewhere
        ("ftp://site.test/", "http://"),
    ],
)
async def test_a_redirect_is_checked_like_the_first_address(location, cause):
    network = Network({"site.test": [PUBLIC, "10.0.0.1"]}, redirect=location)
    with pytest.raises(ToolError, match=cause):
        await download(network.guard, "http://site.test/")
    assert [request.url.host for request in network.reached] == [PUBLIC]


async def test_the_connection_goes_to_the_checked_address_under_the_sites_name():
    network = Network({"site.test": [PUBLIC]})
    assert (await download(network.guard, "https://site.test:8443/a?b")).body == b"page"
    (request,) = network.reached
    assert str(request.url) == f"https://{PUBLIC}:8443/a?b"
    assert request.headers["host"] == "site.test:8443"
    assert request.extensions["sni_hostname"] == "site.test"


@pytest.mark.parametrize("allowed", ["Wiki.test", "10.2.0.0/16", "10.2.3.4"])
async def test_the_admin_can_list_a_private_address(allowed):
    network = Network({"wiki.test": ["10.2.3.4"], "other.test": ["10.3.0.1"]}, allowed=[allowed])
    assert (await download(network.guard, "http://wiki.test")).body == b"page"
    with pytest.raises(ToolError, match="private address"):
        await download(network.guard, "http://other.test")


async def test_the_real_resolver_and_transport_are_guarded_too(site):
    for host in ("127.0.0.1", "localhost"):
        with pytest.raises(ToolError, match="private address"):
            await PageReader(Exceptions()).read(site.url.replace("127.0.0.1", host), "", 100)
    assert site.asked == []


async def test_a_page_gives_its_title_and_text(site):
    site.pages["/old"] = (301, {"Location": "/skerry"}, b"")
    page = await read(site, "/old")
    assert (page.title, page.url) == ("The Skerry & its light", f"{site.url}/skerry")
    assert page.text.endswith("41 metres tall.")
    assert "var x" not in page.text


async def test_of_a_long_page_the_part_that_matches_is_kept(site):
    filler = "<p>Gulls nest on the cliffs in spring, and many people come to watch.</p>" * 200
    body = gzip.compress(f"{filler}<p>The café closes at four.</p>{filler}".encode("cp1252"))
    headers = {"Content-Type": "text/html; charset=windows-1252", "Content-Encoding": "gzip"}
    site.pages["/long"] = (200, headers, body)
    page = await read(site, "/long", "When does it close?", 900)
    assert "The café closes at four." in page.text
    assert len(page.text) <= 900


@pytest.mark.parametrize(
    "question", ["Wann schließt das Lokal?", "¿A qué hora cierra el restaurante?", "餐厅几点关门？"]
)
async def test_the_part_that_answers_is_found_in_another_language(site, question):
    topics = ["Gulls nest on the cliffs", "The ferry leaves the quay", "Seals lie on the rocks"]
    parts = [f"{topic} in spring, and many people come to watch. " * 5 for topic in topics * 3]
    parts.insert(7, "The restaurant closes at four in the afternoon. " * 5)
    site.pages["/long"] = (200, {}, "".join(f"<p>{part}</p>" for part in parts).encode())
    assert "closes at four" in (await read(site, "/long", question, 500)).text


async def test_a_document_is_read_like_an_upload(site):
    site.pages["/a.txt"] = (200, {"Content-Type": "text/plain"}, b"Just words.")
    assert (await read(site, "/a.txt")).text == "Just words."


async def test_the_model_is_told_what_a_document_lacks(site):
    site.pages["/a.xlsx"] = (200, {"Content-Type": "application/zip"}, workbook())
    assert (await read(site, "/a.xlsx")).text.startswith("(Left out: 1 hidden sheet.)\n")
    site.pages["/a"] = (200, {}, b"<nav>Home</nav><p>Shown.</p><p hidden>Folded away.</p>")
    assert (await read(site, "/a")).text == "(Left out: 1 piece of hidden text.)\nShown."
    site.pages["/a.txt"] = (200, {"Content-Type": "text/plain"}, b"Just words.\n\n" * 30_000)
    assert (await read(site, "/a.txt")).text.startswith("(Only its beginning was read.)\n")


@pytest.mark.parametrize(
    ("page", "cause"),
    [
        ((404, {}, b""), "404 Not Found"),
        ((302, {"Location": "/x"}, b""), "redirects more than 5"),
        ((302, {"Location": "http://127.0.0.1:x/"}, b""), "not a valid"),
        ((200, {"Content-Encoding": "gzip"}, gzip.compress(bytes(2 * MAX_BYTES))), "5 MB"),
        ((200, {"Content-Encoding": "gzip"}, b"not packed"), "could not be read"),
        ((200, {}, b"<script>draw()</script>"), "no text"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_page_that_cannot_be_read_says_why(site, page, cause):
    site.pages["/x"] = page
    with pytest.raises(ToolError, match=cause):
        await read(site, "/x")


async def test_search_words_stay_one_parameter_and_only_web_pages_come_back(site):
    hits = await searxng.search(site.url, "a&format=csv #b")
    assert [hit.title for hit in hits] == ["Skerry", "Ferries"]
    assert httpx.URL(site.asked[0]).params == httpx.QueryParams(q="a&format=csv #b", format="json")


async def test_a_redirect_from_the_search_service_is_not_followed(site):
    site.pages["/search"] = (302, {"Location": "/skerry"}, b"")
    with pytest.raises(ToolError, match="must not use !!"):
        await searxng.search(site.url, "!! lighthouse")
    assert "/skerry" not in site.asked


async def test_engines_that_did_not_answer_are_named_unless_others_found_something(site):
    answer = {"results": [], "unresponsive_engines": [["brave", "CAPTCHA"], ["qwant", "timeout"]]}
    site.pages["/search"] = (200, {}, json.dumps(answer).encode())
    with pytest.raises(ToolError, match=r"did not answer \(brave: CAPTCHA; qwant: timeout\)"):
        await searxng.search(site.url, "lighthouse")

    answer["infoboxes"] = [{"id": f"{site.url}/skerry", "infobox": "Skerry", "content": "A rock."}]
    site.pages["/search"] = (200, {}, json.dumps(answer).encode())
    assert [hit.text for hit in await searxng.search(site.url, "lighthouse")] == ["A rock."]


async def test_a_search_service_that_is_down_is_said_to_refuse_the_connection():
    with closed_port() as address, pytest.raises(ToolError, match="refused the connection"):
        await searxng.search(address, "lighthouse")
