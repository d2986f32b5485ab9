"""A small model hub on loopback, which the hub's real client in this process is pointed at."""

import hashlib
import json
import re
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from huggingface_hub import constants

_FILE = re.compile(r"/(?P<repo>.+)/resolve/[^/]+/(?P<file>.+)")
_LISTING = re.compile(r"/api/models/(?P<repo>.+)/tree/.*")


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        with suppress(ConnectionError):
            self.wfile.write(self.do_HEAD())

    def do_HEAD(self):
        asked = _LISTING.fullmatch(self.path) or _FILE.fullmatch(self.path)
        if not asked or (files := self.server.repos.get(asked["repo"])) is None:
            return self.answer(404, headers={"X-Error-Code": "RepoNotFound"})
        if asked.re is _LISTING:
            entries = [
                {"type": "file", "path": path, "size": len(data), "oid": "0"}
                for path, data in files.items()
            ]
            return self.answer(200, json.dumps(entries).encode())
        if (data := files.get(asked["file"])) is None:
            return self.answer(404, headers={"X-Error-Code": "EntryNotFound"})
        headers = {"ETag": hashlib.sha1(data).hexdigest(), "X-Repo-Commit": "1" * 40}
        if wanted := re.fullmatch(r"bytes=0-(\d+)", self.headers.get("Range", "")):
            status = self.server.range_status
            return self.answer(
                status, data[: int(wanted[1]) + 1] if status == 206 else data, headers
            )
        if self.command == "GET":
            self.server.downloaded.append(asked["file"])
        return self.answer(200, data, headers)

    def answer(self, status, body=b"", headers=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        return body

    def log_message(self, *_):
        pass


@contextmanager
def local_hub(monkeypatch, cache):
    """`repos` has each one's files by name, and `downloaded` lists those that were fetched whole.

    `range_status` is 206, or 200 for a mirror that ignores ranges, or an error's.
    """
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        server.repos, server.downloaded, server.range_status = {}, [], 206
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(cache))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
