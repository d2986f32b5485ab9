"""Servers for tools to reach, on loopback: a web site with a SearXNG, and a real MCP server.

Run as a program, this is the same MCP server on standard input and output.
"""

import asyncio
import json
import socket
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import urlsplit

TOKEN = "a-token-for-notes"
ARTICLE = b"""<html><head><title>The Skerry &amp; its light</title><script>var x</script></head>
<body><p>The Skerry lighthouse was first lit in 1874 and stands 41 metres tall.</p></body></html>"""


@contextmanager
def web_site():
    """`pages` maps a path to its status, headers and body. `asked` lists the requests."""
    site = SimpleNamespace(pages={}, asked=[])

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            site.asked.append(self.path)
            status, headers, body = site.pages.get(urlsplit(self.path).path, (404, {}, b""))
            self.send_response(status)
            for name, value in ({"Content-Type": "text/html"} | headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        site.url = f"http://127.0.0.1:{server.server_port}"
        results = [
            {"url": f"{site.url}/skerry", "title": "Skerry", "content": "A rock in the sea."},
            {"url": "javascript:alert(1)", "title": "Not a page"},
            {"url": f"{site.url}/gone", "title": "Ferries", "content": "Boats leave on Fridays."},
        ]
        site.pages["/search"] = (200, {}, json.dumps({"results": results}).encode())
        site.pages["/skerry"] = (200, {}, ARTICLE)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield site
        server.shutdown()


@contextmanager
def closed_port():
    """An address that is ours, and where nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


def _notes(state):
    from mcp.server.mcpserver import MCPServer
    from mcp.types import ToolAnnotations

    server = MCPServer("notes", log_level="ERROR")

    @server.tool(annotations=ToolAnnotations(read_only_hint=True))
    def count_notes() -> str:
        """How many notes there are."""
        return f"There are {len(state.notes)} notes."

    @server.tool()
    async def add_note(text: str) -> str:
        """Add a note to the team's list."""
        state.notes.append(text)
        while state.stalls:
            await asyncio.sleep(0.02)
        return "The note was added."

    return server


@contextmanager
def notes_server():
    """It wants TOKEN. While `stalls`, a note is added but the call does not return.

    With a `call_status`, a call gets that in place of an answer.
    """
    import uvicorn
    from starlette.responses import Response

    state = SimpleNamespace(notes=[], stalls=False, call_status=None)
    inner = _notes(state).streamable_http_app()

    async def app(scope, receive, send):
        is_known = (b"authorization", f"Bearer {TOKEN}".encode()) in scope.get("headers", ())
        answer = inner if is_known or scope["type"] != "http" else Response(status_code=401)
        if state.call_status and (b"mcp-method", b"tools/call") in scope.get("headers", ()):
            answer = Response(status_code=state.call_status)
        await answer(scope, receive, send)

    listener = socket.create_server(("127.0.0.1", 0))
    state.url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none"))
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        yield state
    finally:
        state.stalls = False
        server.should_exit = True
        thread.join(10)


@contextmanager
def all_tools(console):
    """Gives a running installation web search, page reading and the notes server."""
    with web_site() as site, notes_server() as notes:
        console.run(f"""
            import asyncio
            from chatapp.accounts.sealing import seal
            from chatapp.tools import servers
            ToolSettings(
                pk=1, searxng_url={site.url!r}, reads_pages=True, private_addresses="127.0.0.1"
            ).save()
            token = seal({TOKEN!r})
            notes = McpServer.objects.create(name="notes", address={notes.url!r}, token=token)
            servers.keep(notes, asyncio.run(servers.discover(notes)))
        """)
        try:
            yield SimpleNamespace(site=site, notes=notes)
        finally:
            console.run("ToolSettings.objects.all().delete(), McpServer.objects.all().delete()")


if __name__ == "__main__":
    _notes(SimpleNamespace(notes=["one"], stalls=False)).run()
